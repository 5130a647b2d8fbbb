// From lesion to lesion and from case to case, with a verdict on each.
/** @import { Mark } from "./types.js" */
/** @import { OpenCase } from "./state.js" */
import { complain, toast } from "./notices.js";
import { counted } from "./numbers.js";
import { ask } from "./server.js";
import { edit, openCase, poll } from "./session.js";
import { changed, classOf, isCandidate, state, update, visibleMarks } from "./state.js";
import { showMark, showWhole } from "./viewer.js";

/** @param {OpenCase} open @param {Mark | undefined} mark Without one, the whole image is shown. */
export function select(open, mark) {
  open.selected = mark ?? null;
  if (mark) showMark(open, mark);
  else showWhole(open);
  changed();
}

/** Past the last lesion comes the whole image, and then the first again. @param {OpenCase} open @param {1 | -1} step */
export function stepLesion(open, step) {
  const stops = [...visibleMarks(open), undefined];
  select(open, stops.at((stops.indexOf(open.selected ?? undefined) + step) % stops.length));
}

/** A verdict on a candidate leads on to the next. @param {"accept" | "reject" | "remove"} kind @param {number} [classNumber] */
export function decide(kind, classNumber) {
  /** @type {string[] | null} */
  let following = null;
  return edit(
    (open) => {
      const { selected } = open;
      if (!selected) {
        if (!classNumber) select(open, visibleMarks(open).find(isCandidate));
        return null;
      }
      if (isCandidate(selected)) following = open.marks.slice(open.marks.indexOf(selected) + 1).map(({ key }) => key);
      if (classNumber && classNumber !== selected.classNumber)
        toast(`That lesion is now ${classOf(classNumber).name}.`);
      return { kind, target: selected.key, class_number: classNumber };
    },
    (open) => {
      if (!following) return;
      const waiting = visibleMarks(open).filter(isCandidate);
      select(open, waiting.find(({ key }) => following?.includes(key)) ?? waiting[0]);
      if (!waiting.length) toast("No candidate is left. Click on any lesion that was missed, then approve.");
    },
  );
}

/** For what is drawn next, and for the selected lesion. @param {number} classNumber */
export function chooseClass(classNumber) {
  if (classNumber > (state.overview?.classes.length ?? 0)) return;
  update({ classNumber });
  void decide("accept", classNumber);
}

/** @param {OpenCase} open */
export function lesionsToApprove(open) {
  return open.marks.filter((mark) => mark.state === "accepted" || mark.state === "proposed").length;
}

/** @param {OpenCase} seen */
export function approve(seen) {
  const { draft } = seen.view;
  return edit(
    (open) => {
      if (open.view.draft === draft) return { kind: "approve" };
      toast("A draft has just come. Look at it, and approve again.");
      return null;
    },
    (open) => {
      const count = lesionsToApprove(open);
      const name = state.names[open.image.number];
      toast(`${name} is approved ${count ? `with ${counted(count, "lesion")}` : "as healthy"}. Q goes back to it.`);
      void openOffered(open).catch(complain);
    },
  );
}

/** @param {OpenCase} approved */
async function openOffered(approved) {
  const { number } = approved.image;
  update({ open: null }); // So that a second Enter, pressed in haste, approves nothing.
  const { case: offered } = await ask("offer", { case: number }).catch(() => ({ case: number }));
  if (offered === null) toast("Every case is approved.");
  if (state.caseNumber === number) await openCase(offered ?? number);
  await poll();
}

/** Leaves this case as it is. */
export async function skip() {
  const { case: offered } = await ask("offer", { case: state.caseNumber });
  if (offered === null) toast("Every other case is approved.");
  else await openCase(offered);
}
