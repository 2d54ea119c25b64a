// Makes Pi the planner or the implementer of a stream. The decisions are Python's, in toolkit/agents/.
import process from "node:process";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { registerActivation } from "./activation.ts";
import { guardDisplay } from "./display.ts";
import { registerHandoff } from "./handoff.ts";
import { reportToDispatcher } from "./implementer.ts";
import { emit, LAUNCH_FLAG, readLaunch } from "./launch.ts";
import { registerPlannerTools } from "./planner.ts";
import { companion } from "./python.ts";
import { routeTools } from "./routing.ts";

export default function (pi: ExtensionAPI) {
  pi.registerFlag(LAUNCH_FLAG, { type: "string", description: "The launch file that codeless wrote" });
  const launch = readLaunch();
  Object.assign(process.env, launch.variables);
  emit(launch, "loaded", { pid: process.pid });
  companion(launch); // Now, so that Python starts while Pi does.

  // A copy of CodeMode that the user installed stands down when this claim is taken.
  if (!launch.codemode) pi.events.on("toolkit-codemode:claim", (claim) => Object.assign(claim!, { taken: true }));
  if (launch.contained) routeTools(pi, launch);
  guardDisplay(pi);
  registerActivation(pi);
  if (launch.role === "planner") {
    registerPlannerTools(pi, launch);
    registerHandoff(pi, launch);
  } else {
    reportToDispatcher(pi, launch);
  }
  pi.on("session_start", (_event, ctx) => {
    ctx.ui.setStatus("codeless", `${launch.slug} ${launch.role}, ${launch.contained ? "contained" : "on the host"}`);
  });
}
