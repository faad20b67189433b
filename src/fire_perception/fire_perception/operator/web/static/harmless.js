// The "Mark as harmless" dialog. The server applies exactly the proposal whose description is displayed.

import { getIncidentPath, postJson } from "./api.js";
import { createElement, getElement, setText, showToast } from "./dom.js";
import { shortenId } from "./format.js";

const KINDS = {
  heat_source: { label: "Known heat source", undoCommand: "fire heat-sources remove NAME" },
  zone: { label: "Ignore zone", undoCommand: "fire zones remove NAME" },
};
const dialog = getElement("harmless-dialog");
const form = getElement("harmless-form");
const errorText = form.querySelector(".error");
let selectedProposal;

function selectProposal(proposal) {
  selectedProposal = proposal;
  setText(getElement("harmless-suppressed"), proposal.stops_alarming);
  setText(getElement("harmless-unaffected"), proposal.still_alarms);
  setText(getElement("harmless-undo"), KINDS[proposal.kind].undoCommand);
  getElement("harmless-duration-field").hidden = proposal.kind !== "zone";
  const previews = proposal.preview_urls.map((src) => createElement("img", { src, alt: "The camera image with the region outlined" }));
  getElement("harmless-previews").replaceChildren(...previews);
}

function createOption(proposal, index) {
  const input = createElement("input", { type: "radio", name: "proposal" });
  input.checked = index === 0;
  input.onchange = () => selectProposal(proposal);
  return createElement("label", {}, input, KINDS[proposal.kind].label);
}

async function submitProposal(id) {
  const name = getElement("harmless-name").value;
  const body = { proposal: selectedProposal.id, name };
  if (selectedProposal.kind === "zone") body.expires_in_s = Number(getElement("harmless-duration").value);
  const button = form.querySelector(".primary");
  button.disabled = true;
  try {
    await postJson(`${getIncidentPath(id)}/harmless`, body);
    dialog.close();
    showToast(`Marked ${shortenId(id)} as harmless: ${name}.`);
  } catch (error) {
    setText(errorText, error.message);
  }
  button.disabled = false;
}

export async function openHarmlessDialog(id) {
  let proposals;
  try {
    ({ proposals } = await postJson(`${getIncidentPath(id)}/proposals`));
  } catch (error) {
    showToast(error.message, { isError: true });
    return;
  }
  form.reset();
  setText(errorText, "");
  setText(getElement("harmless-title"), `Mark ${shortenId(id)} as harmless?`);
  getElement("harmless-options").replaceChildren(...proposals.map(createOption));
  selectProposal(proposals[0]);
  form.onsubmit = (event) => {
    event.preventDefault();
    submitProposal(id);
  };
  dialog.showModal();
}

getElement("harmless-cancel").onclick = () => dialog.close();
