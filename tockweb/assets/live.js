// Keeps a screen up to date. It fetches the screen again and changes only what
// differs, so that focus, selection, scrolling and half-typed text all stay. The
// server renders everything, and the page works without this file.

const period = 2000;
const fetchTimeout = 15000;
const noticeTime = { status: 6000, alert: 20000 }; // by the notice's role

const main = document.getElementById("main");
const toggle = document.getElementById("live");
const offline = document.getElementById("offline");

let paused = false;
let timer;
let fetching = false;
let trouble = null; // why the latest refresh failed: "unreachable" or "signed out"
let aimedAt = null; // the button that the mouse has been moved onto

function wanted() {
	return !paused && !document.hidden && main.hasAttribute("data-live");
}

function schedule(delay) {
	clearTimeout(timer);
	if (wanted() && !fetching) timer = setTimeout(refresh, delay);
	toggle.hidden = !main.hasAttribute("data-live");
	toggle.dataset.state = paused ? "paused" : trouble ? "offline" : "live";
	toggle.title = paused ? "Refresh again" : "Stop refreshing";
	const label = { paused: "Paused", live: "Live", offline: "Offline" }[toggle.dataset.state];
	if (toggle.textContent !== label) toggle.textContent = label;
}

async function refresh() {
	fetching = true;
	const { fresh, failure = null } = await fetchScreen();
	fetching = false;
	if (failure !== trouble) showTrouble(failure);
	if (fresh && wanted()) {
		document.title = fresh.title;
		for (const id of ["main", "sections"]) update(document.getElementById(id), fresh.getElementById(id));
	}
	schedule(period);
}

// fetchScreen tells a server that is gone from one that wants a new sign-in, which
// answers with a refusal, a redirect or a form.
async function fetchScreen() {
	try {
		const response = await fetch(location.origin + location.pathname + location.search, {
			headers: { "Tock-Refresh": "1" },
			redirect: "manual",
			signal: AbortSignal.timeout(fetchTimeout),
		});
		const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
		if (fresh.getElementById("main") && fresh.getElementById("sections")) return { fresh };
		const signedOut = response.ok || response.type === "opaqueredirect" || [401, 403, 407].includes(response.status);
		return { failure: signedOut ? "signed out" : "unreachable" };
	} catch {
		return { failure: "unreachable" };
	}
}

function showTrouble(failure) {
	trouble = failure;
	offline.hidden = !trouble;
	const words = offline.lastChild;
	if (trouble === "signed out") {
		const reload = Object.assign(document.createElement("button"), { textContent: "Reload", onclick: () => location.reload() });
		words.replaceChildren("Your sign-in seems to have expired, so these figures are out of date. Reload to sign in again. ", reload);
	} else {
		words.replaceChildren("The process is not answering, so these figures are out of date. The page keeps trying.");
	}
}

// update makes node like fresh, which is the same sort of node.
function update(node, fresh) {
	if (node.isEqualNode(fresh)) return;
	if (node.nodeType !== Node.ELEMENT_NODE) {
		if (!isSelected(node)) node.data = fresh.data;
		return;
	}
	// A form that is being filled in keeps its text, and the state that it was offered in.
	if (node.hasAttribute("data-keep")) return;
	// No other button may come under a mouse that is about to press one.
	if (node.matches("tbody, .buttons") && node.contains(aimedAt) && keysIn(node) !== keysIn(fresh)) return;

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
	return `${node.nodeName} ${node.dataset.key ?? node.id}`;
}

function keysIn(node) {
	return [...node.children].map(keyOf).join();
}

function isSelected(node) {
	const selection = getSelection();
	return !selection.isCollapsed && selection.containsNode(node, true);
}

// What an action did is said once and briefly, since things go on changing. The viewer
// comes back to the very place where the button was.
function arriveAfterAction() {
	const address = new URL(location.href);
	if (!address.searchParams.has("notice")) return;
	address.searchParams.delete("notice");
	history.replaceState(null, "", address);

	const notice = document.getElementById("notice");
	const dismiss = () => (isSelected(notice) ? setTimeout(dismiss, period) : notice.remove());
	if (notice) setTimeout(dismiss, noticeTime[notice.getAttribute("role")]);

	const left = JSON.parse(sessionStorage.getItem("tock-place"));
	if (left?.address !== address.pathname + address.search || address.hash) return;
	const place = document.getElementById(left.id);
	if (place) Object.assign(place, { tabIndex: -1 }).focus({ preventScroll: true });
	scrollTo(0, left.scrollY);
}

document.addEventListener("submit", ({ target: form }) => {
	if (form.method !== "post") return;
	const action = new URL(form.action);
	const back = new URL(action.searchParams.get("back"), location.href);
	const stays = back.pathname === location.pathname;
	sessionStorage.setItem("tock-place", JSON.stringify(stays ? { address: back.pathname + back.search, id: action.hash.slice(1), scrollY } : null));
	action.hash = ""; // it is for browsers that run no script
	form.action = action;
});

// The second click of two may land on the next screen, where another button has the place.
document.addEventListener("click", (event) => {
	if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});
document.addEventListener("input", ({ target }) => target.form?.toggleAttribute("data-keep", true));

// After Back, a browser may restore what was typed, which is not what the screen shows.
addEventListener("pageshow", ({ persisted }) => {
	if (!persisted) return;
	for (const form of document.forms) {
		form.reset();
		form.removeAttribute("data-keep");
	}
	schedule(0);
});

toggle.addEventListener("click", () => {
	paused = !paused;
	schedule(0);
});
document.addEventListener("pointermove", (event) => {
	aimedAt = event.pointerType === "mouse" ? event.target.closest("button") : null;
});
document.addEventListener("visibilitychange", () => schedule(0));
schedule(period);
arriveAfterAction();
