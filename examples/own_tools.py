"""Your own functions as tools: a Cell makes 200 calls at once, and only its summary comes back."""

import asyncio
from dataclasses import dataclass

from toolkit import CodeMode, ToolError


@dataclass
class Order:
    id: int
    cents: int


async def order_ids() -> list[int]:
    """The ids of today's orders."""
    return list(range(1, 201))


async def get_order(id: int) -> Order:
    """One order."""
    await asyncio.sleep(0.05)
    if id % 50 == 0:
        raise ToolError(f"Order {id} is archived")
    return Order(id, id * 125)


CELL = """
const ids = (await tools.order_ids()).structuredContent;
const settled = await Promise.allSettled(ids.map((id) => tools.get_order({ id })));
const orders = settled.flatMap((each) => each.status === "fulfilled" ? [each.value.structuredContent] : []);
({ cents: orders.reduce((sum, order) => sum + order.cents, 0), archived: ids.length - orders.length })
"""


async def main() -> None:
    async with CodeMode([order_ids, get_order]) as codemode:
        print(codemode.declarations())
        print((await codemode.execute(CELL, timeout_ms=30_000)).to_dict())


asyncio.run(main())
