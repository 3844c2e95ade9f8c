// Trades the token, typed or in the link, for a cookie. The rest of the link is kept.

const WRONG = "That is not this server’s token. Ask whoever runs it for the value of PATHRANK_TOKEN.";

function complain(message) {
  Object.assign(document.querySelector(".problem"), { hidden: false, textContent: message });
}

async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) return complain(WRONG);
  const response = await fetch("sign-in", { headers: { Authorization: `Bearer ${token}` } }).catch(() => undefined);
  if (response?.ok) location.reload();
  else complain(response?.status === 401 ? WRONG : "The server does not answer.");
}

function readLink() {
  // The server has seen a token before the #, so it was wrong.
  if (new URLSearchParams(location.search).has("token")) complain(WRONG);
  const [found, token] = location.hash.match(/(?<=#)token=([^&]*)|[?&]token=([^&]*)/)?.filter((part) => part !== undefined) ?? [""];
  history.replaceState(null, "", `./${location.hash.replace(found, "")}`);
  if (token) signIn(token.replace(/%[0-7][0-9a-f]/gi, decodeURIComponent));
}

document.forms[0].onsubmit = (event) => {
  event.preventDefault();
  signIn(document.getElementById("token").value.trim());
};
addEventListener("hashchange", readLink);
readLink();
