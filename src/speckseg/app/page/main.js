// Starts the page.
import { paintCaseList } from "./case_list.js";
import { paintCasePanel } from "./case_panel.js";
import { paintClassList } from "./class_list.js";
import { byId } from "./dom.js";
import { bindCommands, paintButtons } from "./keyboard.js";
import { paintLearningPanel } from "./learning_panel.js";
import { paintLesionList } from "./lesion_list.js";
import { ask, remember, remembered } from "./server.js";
import { openCase, poll } from "./session.js";
import { changed, onChange, state } from "./state.js";
import { paintViewer } from "./viewer.js";
import { paintWindowMenus } from "./windowing.js";

const POLL_MS = 1000;

async function keepPolling() {
  await poll().catch(() => {}); // The alarm says so already.
  setTimeout(keepPolling, POLL_MS);
}

bindCommands();
onChange(
  paintButtons,
  paintViewer,
  paintCasePanel,
  paintWindowMenus,
  paintClassList,
  paintLearningPanel,
  paintCaseList,
  paintLesionList,
);
changed();
addEventListener("beforeunload", (event) => state.unsavedEdits && event.preventDefault());
addEventListener("hashchange", () => location.reload());

remember("token", (await ask("token")).token);
const { title, names, first } = await ask("project");
state.names = names;
byId("title").textContent = title;
await keepPolling();
const asked = Number(remembered("case") ?? first);
await openCase(asked in names ? asked : first);
