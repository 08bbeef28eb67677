// The Why tab, as a component of Airflow's web UI. It uses the UI's own copies of these
// libraries, so there is nothing to build. React renders every string as text, never as markup.
const { createElement: h, Fragment, useEffect, useState } = globalThis.React;
const { Link } = globalThis.ReactRouterDOM;
const { useClipboard } = globalThis.ChakraUI;

const POLL_MS = 2000;
const LONGEST_PAUSE_MS = 15000;
const REFUSALS = {
  401: "Your login has expired. Reload the page to log in again.",
  403: "The Why tab requires permission to read this DAG's runs, task instances and task logs.",
};

/** Return the answer that follows `last`. The server repeats the cards only if they may differ. */
async function ask(ids, last, signal) {
  const url = new URL("..", import.meta.url);
  const query = { ...ids, ui_url: document.baseURI, shown: last.version };
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  try {
    const response = await fetch(url, { signal });
    if (response.ok) return { ...last, problem: undefined, ...(await response.json()) };
    if (response.status < 500) {
      return { problem: REFUSALS[response.status] ?? String((await response.json()).detail) };
    }
    return { ...last, problem: `The API server answered ${response.status}. Trying again.` };
  } catch {
    return { ...last, problem: "The API server does not answer. Trying again." };
  }
}

/** Return the latest answer, and keep asking while the page is visible. */
function useAnswer(ids) {
  const [answer, setAnswer] = useState({});
  useEffect(() => {
    const stop = new AbortController();
    let timer;
    async function poll(last) {
      const started = performance.now();
      const next = document.hidden ? last : await ask(ids, last, stop.signal);
      if (stop.signal.aborted) return;
      setAnswer(next);
      // A large run or a busy server is asked less often.
      const pause = Math.min(POLL_MS + 2 * (performance.now() - started), LONGEST_PAUSE_MS);
      timer = setTimeout(poll, pause, next);
    }
    setAnswer({});
    poll({});
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, Object.values(ids));
  return answer;
}

/** Return a time of day in the time zone that the user has chosen in the UI. */
function clock(time) {
  const timeZone = JSON.parse(localStorage.getItem("timezone")) ?? undefined;
  return new Date(time).toLocaleTimeString("en-GB", { timeZone, timeZoneName: "short" });
}

const spans = (all) => all.map(({ text, to }, key) => (to ? h(Link, { key, to }, text) : text));

const row = (key, label, className, ...content) =>
  h(Fragment, { key }, h("dt", { className }, label), h("dd", { className }, ...content));

function Command({ line }) {
  const { copied, copy } = useClipboard({ value: line });
  const button = h("button", { type: "button", onClick: () => copy() }, copied ? "Copied" : "Copy");
  return h("div", { className: "command" }, h("code", null, line), button);
}

function Card({ title, tags, evidence, action, advice, steps }) {
  const quotes = evidence.map((one, key) => row(key, one.label, "quote", spans(one.spans)));
  const next = steps.map((one, key) =>
    row(key, one.label, "step", spans(one.spans), h(Command, { line: one.command })),
  );
  return h(
    "article",
    { "data-action": action },
    h("h2", null, spans(title)),
    h("ul", null, ...tags.map((tag) => h("li", null, tag))),
    quotes.length > 0 && h("dl", null, quotes),
    h("dl", null, row("advice", action, "advice", advice), next),
  );
}

const percent = (share) => `${(100 * share).toFixed(2)}%`;

function Bar({ phase, title, left, width }) {
  return h("i", { "data-phase": phase, title, style: { left: percent(left), width: percent(width) } });
}

function Chart({ rows, from, left_out: leftOut }) {
  const phases = new Set(rows.flatMap(({ bars }) => bars.map(({ phase }) => phase)));
  const line = ({ name, bars, took, usual, is_late: isLate }) =>
    h(
      "tr",
      { "data-late": isLate },
      h("th", { scope: "row" }, spans([name])),
      h("td", { className: "track" }, ...bars.map((bar) => h(Bar, bar))),
      h("td", null, took),
      h("td", null, usual),
    );
  const heads = ["Critical path", `from ${clock(from)}`, "Took", "Usually"];
  return h(
    "figure",
    null,
    h(
      "table",
      null,
      h("thead", null, h("tr", null, ...heads.map((text) => h("th", { scope: "col" }, text)))),
      h("tbody", null, ...rows.map(line)),
    ),
    h(
      "figcaption",
      null,
      ...[...phases].map((phase) => h("span", null, h("i", { "data-phase": phase }), phase)),
      leftOut > 0 && h("span", null, `${leftOut} shorter tasks are left out.`),
    ),
  );
}

function Heading({ name, state, checkedAt }) {
  const colours = {
    background: `var(--chakra-colors-${state}-solid, gray)`,
    color: `var(--chakra-colors-${state}-contrast, white)`,
  };
  return h(
    "header",
    null,
    h("strong", null, name),
    h("span", { className: "state", style: colours }, state.replaceAll("_", " ")),
    h("time", { dateTime: checkedAt }, `as of ${clock(checkedAt)}`),
  );
}

// The UI looks the component up by the name that why_plugin.py gives the tab.
globalThis.Why = function Why({ dagId, runId, taskId, mapIndex }) {
  const ids = { dag_id: dagId, run_id: runId, task_id: taskId, map_index: mapIndex };
  const { heading, cards, chart, problem, looked_at: lookedAt, checked_at: checkedAt } = useAnswer(ids);
  return h(
    "section",
    { className: "dagship-why", "aria-label": "Why", "data-stale": Boolean(problem) },
    h("link", { rel: "stylesheet", href: new URL("tab.css", import.meta.url).href }),
    problem && h("p", { role: "alert" }, problem),
    heading ? h(Heading, { ...heading, checkedAt }) : !problem && h("p", null, "Diagnosing…"),
    cards?.length === 0 && h("p", { className: "verdict" }, heading.verdict),
    cards?.length === 0 && h("p", { className: "looked-at" }, `This looked at:\n${lookedAt}`),
    cards?.map((card, key) => h(Card, { key, ...card })),
    chart && h(Chart, chart),
  );
};
