// Sends the chosen files ahead of the form, in batches, so that a folder of any size shows
// progress and a dropped connection costs one batch.
import { Failure } from "./requests.js";
import { whenShown } from "./restoring.js";
import { beginSending, endSending, isSending } from "./sending.js";

const BATCH_FILES = 100;
const BATCH_BYTES = 64e6;
const form = document.getElementById("upload-form");
const part = (id) => document.getElementById(id);
const zone = form.querySelector(".drop");
const { prompt } = part("chosen").dataset;
let chosen = []; // [path, file] pairs
let upload = null; // the id and the batches still to send

const totalSize = (files) => files.reduce((sum, [, file]) => sum + file.size, 0);
const inWords = (bytes) => (bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${(bytes / 1e6).toFixed(1)} MB`);

function choose(files) {
  [chosen, upload] = [files, null];
  const tops = [...new Set(files.map(([path]) => path.split("/")[0]))];
  const names = tops.slice(0, 3).join(", ") + (tops.length > 3 ? ", …" : "");
  const count = files.length > 1 ? `${files.length.toLocaleString("en")} files, ` : "";
  part("chosen").textContent = files.length ? `${names} (${count}${inWords(totalSize(files))})` : prompt;
  part("sent").textContent = "";
  part("sending").hidden = part("upload-error").hidden = true;
}

const filesIn = (field) => [...field.files].map((file) => [file.webkitRelativePath || file.name, file]);
const showError = (text) => Object.assign(part("upload-error"), { textContent: text, hidden: false });

// Only one field or drop gives the files, so no other may go on showing some.
function emptyFields(except) {
  for (const field of form.querySelectorAll("[type=file]")) if (field !== except) field.value = "";
}

async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))]];
  const reader = entry.createReader();
  const found = [];
  // A reader gives a folder's entries a hundred at a time.
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) {
    found.push(await Promise.all(some.map(filesUnder)));
  }
  return found.flat(2);
}

function inBatches(files) {
  const batches = [[]];
  for (const file of files) {
    const last = batches.at(-1);
    if (last.length === BATCH_FILES || totalSize(last) > BATCH_BYTES) batches.push([file]);
    else last.push(file);
  }
  return batches;
}

function post(address, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", address);
    request.setRequestHeader("X-CSRFToken", form.elements.csrfmiddlewaretoken.value);
    request.upload.onprogress = onProgress;
    request.onerror = () => reject(new Failure(0));
    request.onload = () => (request.status < 300 ? resolve(JSON.parse(request.response)) : reject(new Failure(request.status, request.response)));
    request.send(body);
  });
}

async function sendChosen() {
  const total = totalSize(chosen);
  const most = Number(form.dataset.mostBytes);
  if (total > most) throw new Error(`This is ${inWords(total)}, and the server takes ${inWords(most)} at most.`);
  // Files from several folders can be dropped together, and the server keeps one file a path.
  const seen = new Set();
  const repeated = chosen.find(([path]) => seen.has(path) || !seen.add(path));
  if (repeated) throw new Error(`Two files are called ${repeated[0]}. Send the folder that holds them all.`);
  upload ??= { id: (await post(form.dataset.uploads)).id, sent: 0, batches: inBatches(chosen) };
  for (; upload.batches.length; upload.sent += totalSize(upload.batches.shift())) {
    const body = new FormData();
    for (const [path, file] of upload.batches[0]) {
      body.append("path", path);
      body.append("file", file, "file");
    }
    await post(`${form.dataset.uploads}${upload.id}/files/`, body, ({ loaded }) => {
      const sent = Math.min(upload.sent + loaded, total);
      part("sending").value = sent / (total || 1);
      part("sent").textContent = `${inWords(sent)} of ${inWords(total)}`;
    });
  }
  return upload.id;
}

// A browser gives no entry for a file that is not on a disk, such as a mail's attachment.
function filesOf(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  return entry?.isDirectory ? filesUnder(entry) : [[file.name, file]];
}

form.addEventListener("change", ({ target }) => {
  if (!target.files?.length || isSending()) return;
  choose(filesIn(target));
  emptyFields(target);
});

// Left to itself, a browser refuses a drop of several items, and opens one that misses the zone.
const holdsFiles = ({ dataTransfer }) => dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  zone.classList.add("over");
});
addEventListener("dragleave", () => zone.classList.remove("over"));
addEventListener("drop", async (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  zone.classList.remove("over");
  if (isSending()) return;
  const reading = [...event.dataTransfer.items].filter(({ kind }) => kind === "file").map(filesOf);
  emptyFields();
  choose([]);
  try {
    choose((await Promise.all(reading)).flat());
    if (!chosen.length) showError("That holds no files.");
  } catch {
    showError("The browser could not read all of that. Choose it with the buttons, or zip it.");
  }
});

form.addEventListener("submit", async (event) => {
  if (!chosen.length) return;
  event.preventDefault();
  beginSending(form, part("send"));
  [part("upload-error").hidden, part("sending").hidden] = [true, false];
  try {
    form.elements.upload.value = await sendChosen();
    emptyFields();
    form.submit();
  } catch (error) {
    // The server forgets files that have waited too long, and they must then all be sent again.
    if (error.status === 404) upload = null;
    showError(error.status === 0 ? "The connection was lost. Press Upload to go on." : error.message);
    endSending();
  }
});

// Files that were sent have been used up, so after Back only what a field still holds is chosen.
whenShown((cameBack) => {
  if (!cameBack) return;
  if (chosen.length && !form.elements.upload.value) return;
  form.elements.upload.value = "";
  choose([...form.querySelectorAll("[type=file]")].flatMap(filesIn));
});
