import { render } from "preact";
import { App } from "./App";
import { followAddress } from "./address";
import { loadTrace } from "./data/load";
import { onKey } from "./keys";
import { Session } from "./session";
import { followTheme } from "./theme";

async function open(page: Element): Promise<void> {
  try {
    const session = new Session(await loadTrace());
    document.title = `${session.trace.facts.sources.join(", ")} – Lookback`;
    followTheme(session.isDark);
    addEventListener("keydown", (event) => onKey(session, event));
    page.replaceChildren();
    render(<App session={session} />, page);
    followAddress(session);
    if (session.trace.count === 0) document.body.dataset.state = "ready";
  } catch (error) {
    page.replaceChildren();
    render(
      <p class="empty" role="alert">
        This report can't be opened. The file is damaged, or the browser is older than 2024 or short
        of memory. ({String(error)})
      </p>,
      page,
    );
    document.body.dataset.state = "failed";
  }
}

const page = document.getElementById("page");
if (page) void open(page);
