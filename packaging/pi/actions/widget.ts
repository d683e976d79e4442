/** The list of active watches above the editor, and their summary in the footer. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { footerText, plainLines, Ticker, widgetLines } from "./draw.ts";
import type { Panel } from "./types.ts";

const KEY = "github-actions-watch";

export class Widget {
  private panels: Panel[] = [];
  private readonly ticker = new Ticker();
  /** Set while the terminal shows the widget. */
  private repaint: (() => void) | undefined;

  show(panels: Panel[], { ui, mode, hasUI }: ExtensionContext): void {
    if (!hasUI) return;
    this.panels = panels;
    ui.setStatus(KEY, footerText(panels));
    if (panels.length === 0) {
      ui.setWidget(KEY, undefined);
    } else if (mode !== "tui") {
      ui.setWidget(KEY, plainLines(panels));
    } else if (!this.repaint) {
      // The widget is a component, since Pi cuts an array of lines at ten.
      ui.setWidget(KEY, (tui, theme) => {
        this.repaint = () => tui.requestRender();
        return {
          render: (width) => widgetLines(this.panels, width, theme),
          invalidate: () => {},
          dispose: () => {
            this.repaint = undefined;
            this.ticker.stop();
          },
        };
      });
    }
    if (this.repaint) {
      this.ticker.follow(panels, this.repaint);
      this.repaint();
    }
  }
}
