// Asking the server. A refusal becomes an error that has its words, and its hint as the cause.

/** @param {string} path @param {RequestInit} [request] */
export async function ask(path, request) {
  const response = await fetch(`/api/${path}`, request).catch(() => {
    throw new Error("the dashboard's server does not answer", {
      cause: "start it again with `ganger ui`, and open the address that it prints",
    });
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error, { cause: body.hint });
  return body;
}

/** @param {string} path @param {object} body */
export const send = (path, body) =>
  ask(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
