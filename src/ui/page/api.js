// Asking the server. A refusal becomes an error that has its words, and its hint as the cause.

// Unlike a cookie, this storage belongs to one port, so no other server on this machine is sent the token.
const given = new URLSearchParams(location.search).get("token");
if (given) localStorage.setItem("token", given);
const token = () => localStorage.getItem("token") ?? "";

/** The address of a file that the browser fetches by itself. @param {string} path @param {Record<string, string>} options */
export const fileAddress = (path, options) => `/api/${path}?${new URLSearchParams({ ...options, token: token() })}`;

/** @param {string} path @param {RequestInit} [details] */
async function request(path, details) {
  const headers = { ...details?.headers, authorization: `Bearer ${token()}` };
  const response = await fetch(`/api/${path}`, { ...details, headers }).catch(() => {
    throw new Error("the dashboard's server does not answer", {
      cause: "start it again with `ganger ui`, and open the address that it prints",
    });
  });
  if (response.ok) return response;
  const { error, hint } = await response.json();
  throw new Error(error, { cause: hint });
}

/** @param {string} path @param {RequestInit} [details] */
export const ask = async (path, details) => (await request(path, details)).json();

/** Saves a file, and returns what the server has to say of it. @param {string} path @param {string} name */
export async function download(path, name) {
  const response = await request(path);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return { note: decodeURIComponent(response.headers.get("ganger-notes") ?? "") };
}

/** @param {string} path @param {object} body */
export const send = (path, body) =>
  ask(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
