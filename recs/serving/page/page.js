"use strict";
// Ids and titles reach the page only as text nodes and properties, never as markup.

const SHOWN_REASONS = 3;
const MEANINGS = {
  taste: "liked by the same people",
  sequence: "often follows",
  repeat: "chosen before",
  trend: "popular now",
};
const token = new URLSearchParams(location.search).get("token");
const visit = { user: null, history: [], where: new Map() };
const $ = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const label = (entry) => entry.title || entry.item;
const name = (text) => element("span", { className: "name", title: text }, text);
let decimals = 3; // one precision for the whole list, set by its best score
const rounded = (value) => value.toFixed(decimals).replace(/^-(?=[0.]+$)/, "").replace("-", "−");

function say(id, text) {
  $(id).textContent = text;
  $(id).hidden = !text;
}

// Resolves to null if a later call to the same route has overtaken this one.
const latest = new Map();
async function ask(route, query = {}, body = undefined) {
  const turn = Symbol();
  latest.set(route, turn);
  const response = await fetch(`${route}?${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return latest.get(route) === turn ? answer : null;
}

function age(seconds) {
  if (seconds < 7200) return `${Math.max(0, Math.round(seconds / 60))} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} hours`;
  return `${Math.round(seconds / 86400).toLocaleString("en")} days`;
}

async function showHealth() {
  const health = await ask("health");
  if (!health) return;
  const facts = [
    `Version ${health.version}`,
    health.model,
    `${health.users.toLocaleString("en")} users`,
    `${health.items.toLocaleString("en")} items`,
  ];
  if (health.data_age_seconds !== null) facts.push(`data ${age(health.data_age_seconds)} old`);
  say("status", facts.join(" · "));
  say("problem", Object.entries(health.problems).map((pair) => pair.join(": ")).join(" "));
}

// The largest reasons, and the rest as one, so that the bars still add up to the score.
function summarized(reasons) {
  const rows = reasons.map((reason) => {
    const isTrend = reason.item === null;
    const { contribution, taste, sequence, repeat } = reason;
    const parts = Object.entries(isTrend ? { trend: contribution } : { taste, sequence, repeat });
    return {
      text: isTrend ? (contribution < 0 ? "Not trending" : "Popular now") : label(reason),
      total: contribution,
      parts: new Map(parts.filter(([, value]) => value !== 0)),
    };
  });
  if (rows.length <= SHOWN_REASONS + 1) return rows;
  const rest = rows.splice(SHOWN_REASONS);
  const others = { text: `${rest.length} others`, total: 0, parts: new Map() };
  for (const row of rest) {
    others.total += row.total;
    for (const [part, value] of row.parts) {
      others.parts.set(part, (others.parts.get(part) ?? 0) + value);
    }
  }
  return [...rows, others];
}

function reach(row, sign) {
  return [...row.parts.values()].reduce((sum, value) => sum + Math.max(0, sign * value), 0);
}

// Parts that speak for the item run right from the axis, and those against it run left.
function bar(row, left, right) {
  const percent = (value) => `${(100 * value) / (left + right || 1)}%`;
  const axis = element("b", {});
  axis.style.left = percent(left);
  const track = element("span", { className: "track" }, axis);
  let [low, high] = [left, left];
  for (const [part, value] of row.parts) {
    const piece = element("i", { title: `${part} ${rounded(value)}` });
    piece.dataset.part = part;
    piece.classList.toggle("against", value < 0);
    piece.style.left = percent(value < 0 ? (low += value) : (high += value) - value);
    piece.style.width = percent(Math.abs(value));
    track.append(piece);
  }
  const amount = element("span", { className: "amount" }, rounded(row.total));
  return element("li", { className: "reason" }, name(row.text), track, amount);
}

function showLegend(rows) {
  const parts = new Set(rows.flatMap((row) => [...row.parts.keys()]));
  const keys = [...parts].map((part) => {
    const swatch = element("i", {});
    swatch.dataset.part = part;
    return element("span", {}, swatch, `${part}: ${MEANINGS[part]}`);
  });
  $("legend").replaceChildren(...keys);
}

function offer(entry, rows, left, right) {
  const facts = element("div", { className: "id" }, entry.title ? `${entry.item} · ` : "");
  const badge = element("span", { className: "badge" }, "fallback");
  facts.append(entry.source === "fallback" ? badge : `score ${rounded(entry.score)}`);
  const title = `Add to the visit: ${label(entry)}`;
  const button = element("button", { className: "offer name", title }, label(entry));
  button.onclick = () => add(entry);
  const bars = element("ul", { className: "reasons" }, ...rows.map((row) => bar(row, left, right)));
  if (entry.source === "fallback") {
    bars.replaceChildren(element("li", { className: "id" }, "Popular now. Nothing in the history points to it."));
  }
  const line = element("li", {}, element("div", {}, button, facts), bars);
  line.dataset.item = entry.item;
  return line;
}

async function showList() {
  const answer = await ask("recommend", {}, {
    user: visit.user,
    history: visit.history.map((entry) => entry.item),
    where: Object.fromEntries(visit.where),
    explain: true,
  });
  if (!answer) return;
  const reasons = answer.items.map((entry) => summarized(entry.reasons));
  const best = Math.abs(answer.items[0]?.score) || 1;
  decimals = Math.min(8, Math.max(0, 2 - Math.floor(Math.log10(best))));
  const extent = (sign) => Math.max(0, ...reasons.flat().map((row) => reach(row, sign)));
  const [left, right] = [extent(-1), extent(1)];
  $("list").replaceChildren(...answer.items.map((entry, at) => offer(entry, reasons[at], left, right)));
  $("empty").hidden = answer.items.length > 0;
  showLegend(reasons.flat());
  await showHealth();
}

function showVisit() {
  $("history").replaceChildren(
    ...visit.history.map((entry, at) => {
      const button = element("button", { ariaLabel: `Remove ${label(entry)}` }, name(label(entry)));
      button.onclick = () => {
        visit.history.splice(at, 1);
        showVisit();
      };
      return element("li", {}, button);
    }),
  );
  $("hint").hidden = visit.history.length > 0;
  $("clear").hidden = !visit.history.length && visit.user === null;
  showList();
}

function add(entry) {
  visit.history.push(entry);
  showVisit();
}

function menu([column, values]) {
  const options = values.map((value) => new Option(value));
  const select = element("select", { ariaLabel: column }, new Option(`Any ${column}`), ...options);
  select.onchange = () => {
    if (select.selectedIndex) visit.where.set(column, values[select.selectedIndex - 1]);
    else visit.where.delete(column);
    showList();
  };
  return select;
}

async function showCatalog() {
  const answer = await ask("items", { q: $("search").value, n: 50 });
  if (!answer) return;
  $("found").replaceChildren(
    ...answer.items.map((entry) => {
      const id = element("span", { className: "id" }, entry.title ? entry.item : "");
      const button = element("button", { onclick: () => add(entry) }, name(label(entry)), id);
      return element("li", {}, button);
    }),
  );
  $("none-found").hidden = answer.items.length > 0;
  if (!$("filters").children.length) $("filters").append(...Object.entries(answer.filters).map(menu));
}

async function chooseUser(user) {
  $("user").value = user;
  visit.user = user || null;
  showVisit();
  const stored = user ? await ask("history", { user, n: 6 }) : { length: 0, items: [] };
  if (!stored || user !== (visit.user ?? "")) return;
  $("stored").replaceChildren(...stored.items.map((entry) => element("li", {}, name(label(entry)))));
  const note = stored.length
    ? `The latest ${stored.items.length} of ${stored.length} stored:`
    : "The model does not know this user.";
  say("user-note", user ? note : "");
}

async function suggestUsers() {
  const answer = await ask("users", { q: $("user").value });
  if (answer) $("users").replaceChildren(...answer.users.map((user) => new Option("", user)));
}

async function pickUser() {
  const answer = await ask("users", { n: 1000 });
  if (answer) await chooseUser(answer.users[Math.floor(Math.random() * answer.users.length)]);
}

addEventListener("unhandledrejection", (event) => say("problem", event.reason.message));
$("search").oninput = showCatalog;
$("user").oninput = suggestUsers;
$("user").onchange = () => chooseUser($("user").value);
$("any-user").onclick = pickUser;
$("clear").onclick = () => {
  visit.history = [];
  chooseUser("");
};
if (token) $("api").search = new URLSearchParams({ token });
suggestUsers().catch(() => {
  $("user").disabled = $("any-user").disabled = true;
  say("user-note", "Stored users need the token. Open the link that recs serve printed, or add ?token=… to this address.");
});
showCatalog();
showVisit();
