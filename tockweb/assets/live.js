// Keeps a screen up to date. It fetches the screen again and changes only what
// differs, so that focus, selection, scrolling and half-typed text all stay. The
// server renders everything, and the page works without this file.

const period = 2000;
const fetchTimeout = 15000;

const main = document.getElementById("main");
const toggle = document.getElementById("live");
const offline = document.getElementById("offline");

let paused = false;
let timer;
let fetching = false;
let aimedAt = null; // the button that the mouse has been moved onto

function wanted() {
	return !paused && !document.hidden && main.hasAttribute("data-live");
}

function schedule(delay) {
	clearTimeout(timer);
	if (wanted() && !fetching) timer = setTimeout(refresh, delay);
	toggle.hidden = !main.hasAttribute("data-live");
	toggle.dataset.state = paused ? "paused" : offline.hidden ? "live" : "offline";
	toggle.title = paused ? "Refresh again" : "Stop refreshing";
	const label = { paused: "Paused", live: "Live", offline: "Offline" }[toggle.dataset.state];
	if (toggle.textContent !== label) toggle.textContent = label;
}

async function refresh() {
	fetching = true;
	const fresh = await fetchScreen();
	fetching = false;
	if (offline.hidden !== (fresh !== null)) {
		offline.hidden = fresh !== null;
		offline.lastChild.textContent = "The process is not answering, so these figures are out of date. The page keeps trying.";
	}
	if (fresh && wanted()) {
		document.title = fresh.title;
		for (const id of ["main", "sections"]) update(document.getElementById(id), fresh.getElementById(id));
	}
	schedule(period);
}

// fetchScreen returns null if the answer is not a screen, as a proxy's error or a
// form to log in is not.
async function fetchScreen() {
	try {
		const response = await fetch(location.origin + location.pathname + location.search, {
			headers: { "Tock-Refresh": "1" },
			signal: AbortSignal.timeout(fetchTimeout),
		});
		const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
		return fresh.getElementById("main") && fresh.getElementById("sections") ? fresh : null;
	} catch {
		return null;
	}
}

// update makes node like fresh, which is the same sort of node.
function update(node, fresh) {
	if (node.isEqualNode(fresh)) return;
	if (node.nodeType !== Node.ELEMENT_NODE) {
		if (!isSelected(node)) node.data = fresh.data;
		return;
	}
	// Rows must not move under a mouse that is about to press one's button.
	if (node.localName === "tbody" && node.contains(aimedAt) && rowOrder(node) !== rowOrder(fresh)) return;

	for (const { name } of [...node.attributes]) {
		if (!fresh.hasAttribute(name) && name !== "open") node.removeAttribute(name);
	}
	for (const { name, value } of fresh.attributes) {
		if (node.getAttribute(name) !== value) node.setAttribute(name, value);
	}
	updateChildren(node, fresh);
}

function updateChildren(parent, freshParent) {
	const unmatched = new Map();
	for (const child of parent.childNodes) {
		const key = keyOf(child);
		if (!unmatched.has(key)) unmatched.set(key, []);
		unmatched.get(key).push(child);
	}
	const children = [...freshParent.childNodes].map((fresh) => {
		const old = unmatched.get(keyOf(fresh))?.shift();
		if (old) update(old, fresh);
		return old ?? fresh;
	});
	for (const gone of [...unmatched.values()].flat()) gone.remove();

	// A node that is moved loses its focus, selection and scroll position. So the
	// elements that are already in order stay, and all else is put around them.
	let next = parent.firstChild;
	for (const child of children) {
		if (child.parentNode === parent && (child.nodeType === Node.ELEMENT_NODE || isSelected(child))) {
			if (next && next.compareDocumentPosition(child) & Node.DOCUMENT_POSITION_FOLLOWING) next = child;
		}
		if (child === next) next = next.nextSibling;
		else parent.insertBefore(child, next);
	}
}

// keyOf is equal for nodes that can stand for each other.
function keyOf(node) {
	if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
	return `${node.nodeName} ${node.id} ${node.dataset.key ?? ""}`;
}

function rowOrder(body) {
	return [...body.rows].map(keyOf).join();
}

function isSelected(node) {
	const selection = getSelection();
	return !selection.isCollapsed && selection.containsNode(node, true);
}

// What an action did is said once, and not again after a reload or in a copied link.
const address = new URL(location.href);
if (address.searchParams.has("notice")) {
	address.searchParams.delete("notice");
	history.replaceState(null, "", address);
}

toggle.addEventListener("click", () => {
	paused = !paused;
	schedule(0);
});
document.addEventListener("pointermove", (event) => {
	aimedAt = event.pointerType === "mouse" ? event.target.closest("button") : null;
});
document.addEventListener("visibilitychange", () => schedule(0));
schedule(period);
