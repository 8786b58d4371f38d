// The views behind the report's links. The address names the view, so Back and bookmarks work.
// Text from the log only ever becomes a text node.

const PAGE_SIZE = 25;
const FLIP_FLOP = "flip-flop";
const REQUEST_FIELDS = [
  "index", "source", "time", "model", "input", "read", "written", "estimated", "cause",
  "wastedTokens", "wastedUsd", "change", "savedUsd",
];

const details = JSON.parse(document.getElementById("details").textContent);
const requests = new Map();
const conversations = details.conversations.map(([name, rows], position) => {
  const conversation = { name, number: position + 1 };
  conversation.requests = rows.map((row, turn) => {
    const request = { conversation, turn, fixes: [] };
    REQUEST_FIELDS.forEach((field, at) => (request[field] = row[at]));
    requests.set(request.index, request);
    return request;
  });
  return conversation;
});
const fixes = details.fixes;
for (const fix of fixes) for (const index of fix.requests) requests.get(index)?.fixes.push(fix);

// Wording

const number = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, field) => items.reduce((total, item) => total + (item[field] ?? 0), 0);
const time = ({ time }) => new Date(time * 1000).toISOString().slice(0, 19).replace("T", " ");

function dollars(usd) {
  const digits = usd >= 0.1 || !usd ? 2 : usd >= 0.0001 ? 4 : 6;
  return usd.toLocaleString("en-US", { style: "currency", currency: "USD", minimumFractionDigits: digits });
}

function waste(own) {
  const usd = sum(own, "wastedUsd");
  if (own.some((request) => request.wastedUsd === null)) return usd ? `at least ${dollars(usd)}` : "no price";
  if (own.every((request) => request.read === null)) return "unknown";
  return usd ? dollars(usd) : "none";
}

function hitRate(own) {
  const reported = own.filter((request) => !request.estimated);
  const known = reported.length ? reported : own.filter((request) => request.read !== null);
  if (!known.length) return "unknown";
  const rate = Math.min(sum(known, "read") / Math.max(sum(known, "input"), 1), 1);
  return `${reported.length ? "" : "about "}${(rate * 100).toFixed(1)}%`;
}

function outcome(request) {
  if (request.cause) return details.causes[request.cause] ?? { title: request.cause, meaning: "" };
  if (request.read === null) return { title: "Unknown", meaning: "The log has no cache counts and no body for it." };
  return { title: "No miss", meaning: "Nothing that it could have read from the cache was paid again." };
}

// Parts

function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

const link = (address, ...text) => Object.assign(element("a", text), { href: `#${address}` });
const title = (text) => Object.assign(element("h1", text), { tabIndex: -1 });
const trail = (...links) => element("p.trail", [link("overview", "Overview"), ...links].map((each) => [each, " › "]));
const facts = (pairs) =>
  element("dl.card.facts", pairs.filter(([, value]) => value).map(([term, value]) =>
    element("div", element("dt", term), element("dd", value))));

function table(headings, rows) {
  const cell = (content, at) => {
    const made = element("td", content);
    made.dataset.label = headings[at]; // On a phone, each cell carries its own heading.
    return made;
  };
  return element("table.card.list",
    element("thead", element("tr", headings.map((heading) => element("th", heading)))),
    element("tbody", rows.map((row) => element("tr", row.map(cell)))));
}

function paged(items, { path, query }, draw) {
  const last = Math.max(Math.ceil(items.length / PAGE_SIZE), 1);
  const page = Math.min(Math.max(Number.parseInt(query.get("page")) || 1, 1), last);
  const to = (target, text) =>
    target >= 1 && target <= last
      ? link(`${path}?${new URLSearchParams({ ...Object.fromEntries(query), page: target })}`, text)
      : element("span");
  const start = (page - 1) * PAGE_SIZE;
  const shown = items.slice(start, start + PAGE_SIZE);
  const range = `${number(start + 1)} to ${number(start + shown.length)} of ${number(items.length)}`;
  return [draw(shown), last > 1 && element("p.pages", to(page - 1, "← Previous"), range, to(page + 1, "Next →"))];
}

function changedText({ sides }) {
  return sides && element("div.change", sides.map(([start, changed, end], side) =>
    element(side ? "p.after" : "p.before", element("span", side ? "After" : "Before"),
      element("code", start, element("mark", changed), end))));
}

function tokenBar(request, largest) {
  if (request.read === null) return null;
  const parts = { read: request.read, code: request.wastedTokens };
  parts.unread = request.input - parts.read - parts.code;
  return element("span.bar", Object.entries(parts).map(([kind, tokens]) => {
    const part = element(`i.${kind}`);
    part.style.width = `${(100 * Math.max(tokens, 0)) / Math.max(largest, 1)}%`;
    return part;
  }));
}

const tokenLegend = () =>
  element("ul.legend", [["read", "Read from the cache"], ["code", "Paid again"], ["unread", "New or not cacheable"]]
    .map(([kind, name]) => element("li", element(`i.dot.${kind}`), name)));

const leftOut = () =>
  details.conversationsLeftOut > 0 &&
  element("p.caveats", `To stay small, this page leaves out the ${counted(details.conversationsLeftOut, "conversation")}
    with the least waste. The totals and the JSON output include them.`);

function saving(own) {
  return own.some((request) => request.savedUsd === null) ? "no price" : `about ${dollars(sum(own, "savedUsd"))}`;
}

function conversationTable(groups, address, fix) {
  const headings = ["Conversation", fix ? "Requests affected" : "Requests", "Hit rate", fix?.replay ? "Saving" : "Waste"];
  return paged(groups, address, (shown) =>
    table(headings, shown.map(([conversation, own]) => [
      link(`conversation/${conversation.number}${fix ? `?fix=${fix.number}` : ""}`, conversation.name),
      fix ? `${number(own.length)} of ${number(conversation.requests.length)}` : number(own.length),
      hitRate(conversation.requests),
      fix?.replay ? saving(own) : waste(own),
    ])));
}

// Views

function fixesView(_, address) {
  return [trail(), title("Fixes, dearest first"), paged(fixes, address, (shown) =>
    table(["Fix", "Whose fault", "Requests", "Amount"], shown.map((fix) => [
      [link(`fix/${fix.number}`, fix.title), element("small", fix.changes[0].change?.where)],
      fix.party ?? "No fault", number(fix.requests.length), fix.amount,
    ])))];
}

function fixView(id, address) {
  const fix = fixes[id - 1];
  if (!fix) return null;
  const own = fix.requests.map((index) => requests.get(index)).filter(Boolean);
  const returns = own.filter((request) => request.cause === FLIP_FLOP);
  const groups = [...Map.groupBy(own, (request) => request.conversation)];
  const usd = fix.replay ? "savedUsd" : "wastedUsd";
  groups.sort(([, a], [, b]) => sum(b, usd) - sum(a, usd) || sum(b, "wastedTokens") - sum(a, "wastedTokens"));
  const list = [
    element("h2", "Its conversations, dearest first"),
    conversationTable(groups, address, fix),
    own.length < fix.requests.length && leftOut(),
  ];
  const heading = [trail(link("fixes", "Fixes")), title(fix.title)];
  if (Number(address.query.get("page")) > 1) return [heading, list];
  return [
    heading,
    element("p.muted", fix.meaning),
    facts([
      [fix.replay ? "In a replay" : "Waste", fix.amount], ["Whose fault", fix.party ?? "No fault"], ["Requests", number(fix.requests.length)],
      [fix.replay ? "More tokens read" : "Tokens paid again", number(fix.tokens)], ["Cause", element("code", fix.cause)],
    ]),
    element("h2", "How to fix it"),
    element("div.card", element("p", fix.advice),
      fix.code && [element("p.muted", "Mended code looks like this; use your own names."), element("pre", fix.code)]),
    element("h2", fix.changes[0].change?.sides ? "What changed" : "Example"),
    fix.changes.map(({ request, source, count, amount, change }) =>
      element("div.card",
        count && element("div.heading", element("b", `${counted(count, "request")} like this`), element("b", `Waste: ${amount}`)),
        element("p.muted", link(`request/${request}`, source || "Open the request"), change && ` · ${change.where}`),
        change && changedText(change))),
    fix.cause !== FLIP_FLOP && returns.length > 0 && element("div.card",
      element("div.heading", element("b", `${counted(returns.length, "request")} in which it flips back`), element("b", `Waste: ${waste(returns)}`)),
      element("p.muted", details.causes[FLIP_FLOP].meaning)),
    fix.otherChanges && element("p.muted", `The requests below also show ${counted(fix.otherChanges, "cheaper change")}.`),
    list,
  ];
}

function conversationsView(_, address) {
  const text = address.query.get("find") ?? "";
  const input = Object.assign(element("input"), { type: "search", value: text });
  const form = element("form", element("label", "Find by name ", input), element("button", "Find"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = `conversations?${new URLSearchParams({ find: input.value })}`;
  });
  const found = conversations.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()));
  return [
    trail(), title("Conversations, dearest first"), conversations.length > PAGE_SIZE && form,
    found.length ? conversationTable(found.map((each) => [each, each.requests]), address) : element("p", "No conversation has that name."),
    leftOut(),
  ];
}

function conversationView(id, address) {
  const conversation = conversations[id - 1];
  if (!conversation) return null;
  const all = conversation.requests;
  const fix = fixes[address.query.get("fix") - 1];
  const own = fix ? all.filter((request) => request.fixes.includes(fix)) : all;
  const largest = all.reduce((most, request) => Math.max(most, request.input), 0);
  return [
    trail(fix ? link(`fix/${fix.number}`, fix.title) : link("conversations", "Conversations")),
    title(`Conversation ${conversation.name}`),
    facts([["Waste", waste(all)], ["Hit rate", hitRate(all)], ["Requests", number(all.length)],
      ["Began (UTC)", all[0].time !== null && time(all[0])]]),
    element("h2", fix ? "The requests that this fix concerns" : "Requests, in order"),
    own.length < all.length && element("p", link(address.path, `Show all ${number(all.length)} requests`)),
    tokenLegend(),
    paged(own, address, (shown) => table(["Request", "What happened", "Input tokens", "Hit rate", "Waste"], shown.map((request) => [
      [link(`request/${request.index}`, `Request ${number(request.turn + 1)}`), element("small", request.source)],
      element(request.wastedTokens ? "b" : "span.muted", outcome(request).title),
      [number(request.input), tokenBar(request, largest)],
      hitRate([request]),
      waste([request]),
    ]))),
  ];
}

function requestView(id) {
  const request = requests.get(id);
  if (!request) return null;
  const { conversation, turn } = request;
  const change = details.changes[request.change];
  const earlier = request.cause === FLIP_FLOP &&
    conversation.requests.slice(0, turn).findLast((each) => details.changes[each.change]?.sides);
  const tokens = (count) => request.read !== null && `${request.estimated ? "about " : ""}${number(count)}`;
  const neighbour = (step, text) => {
    const other = conversation.requests[turn + step];
    return other ? link(`request/${other.index}`, text) : element("span");
  };
  return [
    trail(link(`conversation/${conversation.number}`, `Conversation ${conversation.name}`)),
    title(`Request ${number(turn + 1)} of ${number(conversation.requests.length)}`),
    element("div.card",
      element("h3", outcome(request).title), element("p.muted", outcome(request).meaning),
      change && [element("p", change.sides && "First change: ", change.where), changedText(change)],
      earlier && [
        element("p", "The last new version came with ", link(`request/${earlier.index}`, `request ${number(earlier.turn + 1)}`), ":"),
        changedText(details.changes[earlier.change]),
      ],
      request.source && element("p", "In the log: ", element("code.source", request.source)),
      request.fixes.map((fix) => element("p", link(`fix/${fix.number}`, "Fix"), `: ${fix.advice}`))),
    facts([
      ["Waste", waste([request])], ["Input tokens", number(request.input)],
      ["Read from the cache", tokens(request.read ?? 0)], ["Written to the cache", tokens(request.written)],
      ["Paid again", tokens(request.wastedTokens)], ["Model", details.models[request.model]],
      ["Time (UTC)", request.time !== null && time(request)],
    ]),
    element("p.pages", neighbour(-1, "← Previous request"), neighbour(1, "Next request →")),
  ];
}

// Navigation

const VIEWS = new Map([
  ["fixes", fixesView], ["fix", fixView], ["conversations", conversationsView],
  ["conversation", conversationView], ["request", requestView],
]);
const summary = document.getElementById("summary");
const view = document.getElementById("view");
const reportTitle = document.title;

function show() {
  const [path, search] = location.hash.slice(1).split("?");
  const [name, id] = path.split("/");
  const draw = VIEWS.get(name);
  const content = draw && (draw(Number(id), { path, query: new URLSearchParams(search) }) ?? [trail(), title("This report has no such page")]);
  view.replaceChildren(element("div", content));
  [summary.hidden, view.hidden] = [Boolean(draw), !draw];
  const heading = (draw ? view : summary).querySelector("h1");
  document.title = draw ? `${heading.textContent} · ${reportTitle}` : reportTitle;
  return heading;
}

// An entry of the history that has a state was seen before, and the browser restores its place.
addEventListener("popstate", ({ state }) => {
  show().focus({ preventScroll: true });
  if (!state) scrollTo(0, 0);
  history.replaceState("seen", "");
});
show();
history.replaceState("seen", "");
