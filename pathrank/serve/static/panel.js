// The panel is drawn again every few seconds, and on the way back to a list. It keeps the user's place through both.

const content = document.getElementById("content");
const scrollers = [content, document.getElementById("panel")]; // the second one on a phone
const left = new Map();
let shown;

/** `page` names what is shown. A page that was shown before gets its scroll position and its focus back. */
export function showPanel(nodes, page) {
  const hadFocus = content.contains(document.activeElement);
  left.set(shown, { tops: scrollers.map(({ scrollTop }) => scrollTop), key: hadFocus && document.activeElement.dataset.key });
  const { tops = [0, 0], key } = left.get(page) ?? {};
  const sought = [key, left.get(shown).key].filter(Boolean).map((one) => `[data-key="${CSS.escape(one)}"]`);
  const pressed = () => content.querySelector("[aria-pressed=true]");
  const pressedKey = pressed()?.dataset.key;
  patch(content, nodes);
  if (page !== shown) scrollers.forEach((scroller, place) => (scroller.scrollTop = tops[place]));
  if (pressed()?.dataset.key !== pressedKey) pressed()?.scrollIntoView({ block: "nearest" }); // it was chosen on the map
  if (hadFocus) [...sought, "button"].map((selector) => content.querySelector(selector)).find(Boolean)?.focus({ preventScroll: true });
  shown = page;
}

/** What has not changed stays, so that a click on it, or a selection of its text, is not lost. */
function patch(parent, nodes) {
  for (const surplus of [...parent.children].slice(nodes.length)) surplus.remove();
  nodes.forEach((node, place) => {
    const old = parent.children[place];
    if (!old) parent.append(node);
    else if (node.matches("ul") && node.cloneNode().isEqualNode(old.cloneNode())) patch(old, [...node.children]);
    else if (!node.isEqualNode(old)) old.replaceWith(node);
  });
}
