// Replaces each of Pi's file and shell tools, and `!` commands, with one that acts in the stream's container.
import { Buffer } from "node:buffer";
import { readFile } from "node:fs/promises";
import {
  type AgentToolResult,
  type BashOperations,
  createBashToolDefinition,
  createEditToolDefinition,
  createFindToolDefinition,
  createGrepToolDefinition,
  createLsToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { type TSchema, Type } from "typebox";
import type { Launch } from "./launch.ts";
import { type CallOptions, companion } from "./python.ts";

export function routeTools(pi: ExtensionAPI, launch: Launch): void {
  const cwd = launch.worktree;
  const call = <T>(op: string, input: object, options?: CallOptions) => companion(launch).call<T>(op, input, options);
  const nothing = () => Promise.resolve(); // Reading and writing give their own reasons, and make their own folders.

  // Pi keeps a long output in a host file of its own, and tells the model to read that.
  const savedOutputs = new Set<string>();
  function noteSavedOutput(toolName: string, details: unknown): void {
    const path = toolName === "bash" && (details as { fullOutputPath?: string } | undefined)?.fullOutputPath;
    if (path) savedOutputs.add(path);
  }
  pi.on("tool_result", ({ toolName, details }) => noteSavedOutput(toolName, details));
  // A command that times out or is aborted has details only in its updates.
  pi.on("tool_execution_update", ({ toolName, partialResult }) => noteSavedOutput(toolName, partialResult?.details));

  async function load(path: string): Promise<{ data: Buffer; imageType?: string }> {
    if (savedOutputs.has(path)) return { data: await readFile(path) };
    const file = await call<{ data: string; imageType?: string }>("read", { path });
    return { ...file, data: Buffer.from(file.data, "base64") };
  }
  const writeFile = (path: string, text: string) =>
    call<void>("write", { path, data: Buffer.from(text).toString("base64") });
  const shell: BashOperations = {
    // Pi's environment holds its keys, so none of it is passed on.
    async exec(command, _cwd, { onData, signal, timeout }) {
      const onOutput = (output: string) => onData(Buffer.from(output, "base64"));
      return { exitCode: await call<number>("bash", { command, timeout }, { signal, onOutput }) };
    },
  };

  /** Pi itself runs in another folder. `make` gives the tool for one call. */
  function route<P extends TSchema, D, S>(make: () => ToolDefinition<P, D, S>): void {
    const tool = make();
    pi.registerTool<P, D, S>({
      ...tool,
      execute: (id, params, signal, onUpdate, ctx) =>
        make().execute(id, params, signal, onUpdate, Object.create(ctx, { cwd: { value: cwd } })),
      // With complete arguments, the preview of an edit would read its path on the host.
      renderCall: tool.renderCall &&
        ((args, theme, context) =>
          tool.renderCall!(args, theme, {
            ...context,
            cwd,
            argsComplete: context.argsComplete && tool.name !== "edit",
          })),
    });
  }

  route(() => {
    let loading: ReturnType<typeof load> | undefined;
    const once = (path: string) => loading ??= load(path);
    return createReadToolDefinition(cwd, {
      operations: {
        access: nothing,
        detectImageMimeType: async (path) => (await once(path)).imageType,
        readFile: async (path) => (await once(path)).data,
      },
    });
  });
  const editing = { access: nothing, readFile: async (path: string) => (await load(path)).data, writeFile };
  route(() => createEditToolDefinition(cwd, { operations: editing }));
  route(() => createWriteToolDefinition(cwd, { operations: { mkdir: nothing, writeFile } }));
  route(() => createBashToolDefinition(cwd, { operations: shell, exposeSessionEnvironment: false }));

  // Pi's own searches start programs on the host, so only their names, parameters and looks are kept.
  function search<P extends TSchema, D, S>(tool: ToolDefinition<P, D, S>): void {
    route<P, D, S>(() => ({
      ...tool,
      outputSchema: Type.Object({}, { additionalProperties: true }),
      execute: (_id, params, signal) => call<AgentToolResult<D>>(tool.name, params as object, { signal }),
    }));
  }
  search(createGrepToolDefinition(cwd));
  search(createFindToolDefinition(cwd));
  search(createLsToolDefinition(cwd));

  pi.on("user_bash", () => ({ operations: shell }));
  pi.on("before_agent_start", async ({ systemPromptOptions: options }) => {
    options.cwd = cwd;
    const context = await call<{ instructions: typeof options.contextFiles; note: string }>("context", {});
    options.contextFiles = context.instructions;
    options.sections.stream = context.note;
  });
}
