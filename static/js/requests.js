// One way to say why a request failed, for htmx and for our own scripts.
const NO_ANSWER = "The server did not answer. Check your connection.";
const SIGNED_OUT = "Your sign-in has ended or changed. Reload the page.";
const BY_STATUS = {
  0: NO_ANSWER,
  401: SIGNED_OUT,
  403: SIGNED_OUT,
  404: "This is no longer there. It has been deleted, or you have left its project.",
  413: "That is more than the server takes.",
  429: "The server has had too many requests from you. Wait a minute.",
  502: "The server is not running just now.",
  503: "The server is busy, or its database is away. Try again shortly.",
  504: "The server took too long to answer.",
};

export class Failure extends Error {
  // `body` may be the API's form of error, whose `detail` is meant for people.
  constructor(status, body = "") {
    const general = BY_STATUS[status] ?? `Something went wrong on the server (${status}). Its log has the cause.`;
    super([401, 403, 404].includes(status) ? general : (detailOf(body) ?? general));
    this.status = status;
  }
}

function detailOf(body) {
  try {
    return JSON.parse(body).detail;
  } catch {
    return undefined;
  }
}

// Gives the reply's text, or throws a `Failure`.
export async function request(address, options = {}) {
  let reply, text;
  try {
    reply = await fetch(address, options);
    text = await reply.text();
  } catch {
    options.signal?.throwIfAborted();
    throw new Failure(0);
  }
  options.signal?.throwIfAborted();
  // Only the sign-in page redirects a script's request.
  if (reply.redirected) throw new Failure(401);
  if (!reply.ok) throw new Failure(reply.status, text);
  return text;
}

let failedSource = null;

// `source` names what was asked for. The notice stays until that same thing succeeds.
export function showFailure(failure, source) {
  failedSource = source;
  Object.assign(document.getElementById("failure"), { textContent: failure.message, hidden: false });
}

export function clearFailure(source) {
  if (source === failedSource) document.getElementById("failure").hidden = true;
}

const pathOf = ({ pathInfo }) => pathInfo.requestPath.split("?")[0];
for (const name of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(name, ({ detail }) => showFailure(new Failure(detail.xhr.status, detail.xhr.responseText), pathOf(detail)));
}
document.addEventListener("htmx:beforeOnLoad", ({ detail }) => detail.xhr.status < 400 && clearFailure(pathOf(detail)));
