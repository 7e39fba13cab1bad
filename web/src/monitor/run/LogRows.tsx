import { useVirtualizer } from "@tanstack/react-virtual";
import { type CSSProperties, memo, type UIEvent, useLayoutEffect, useRef } from "react";
import type { Schemas } from "../../api/client";
import classes from "./log.module.css";
import shared from "./run.module.css";

export type Row = Schemas["LogLine"] & { part?: number };

type Props = { rows: Row[]; search: string; follows: boolean; onLeaveEnd: () => void };

const ROW_HEIGHT = 22;
const clock = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

export function LogRows({ rows, search, follows, onLeaveEnd }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const lastTop = useRef(0);
  const visible = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 6,
  });
  useLayoutEffect(() => {
    if (follows) scroller.current?.scrollTo({ top: rows.length * ROW_HEIGHT });
  }, [follows, rows.length]);

  function noticeScrollingUp({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: UIEvent) {
    if (scrollTop < lastTop.current && scrollHeight - scrollTop - clientHeight > ROW_HEIGHT) onLeaveEnd();
    lastTop.current = scrollTop;
  }

  const items = visible.getVirtualItems();
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to be able to scroll it.
    <section ref={scroller} className={shared.scroller} tabIndex={0} aria-label="Log" onScroll={noticeScrollingUp}>
      <div
        className={classes.lines}
        style={
          { height: visible.getTotalSize(), paddingTop: items[0]?.start, "--row": `${ROW_HEIGHT}px` } as CSSProperties
        }
      >
        {items.map(({ index }) => rows[index] && <Line key={index} row={rows[index]} search={search} />)}
      </div>
    </section>
  );
}

const column = (text: string, width: number) =>
  (text.length > width ? `${text.slice(0, width - 1)}…` : text).padEnd(width + 2);

/** Its columns are padded text, which is laid out much faster than boxes are. */
const Line = memo(({ row, search }: { row: Row; search: string }) => (
  <div className={classes.line} data-level={row.level}>
    <span className={classes.stamp}>
      {column(row.part ? "" : `${clock.format(new Date(row.at))}  ${row.level}`, 21)}
    </span>
    <span className={classes.step} title={row.step ?? undefined}>
      {column(row.part ? "" : (row.step ?? ""), 16)}
    </span>
    <Marked text={row.text} search={search} />
  </div>
));

function Marked({ text, search }: { text: string; search: string }) {
  const start = search ? text.toLowerCase().indexOf(search) : -1;
  if (start < 0) return text;
  return (
    <span>
      {text.slice(0, start)}
      <mark>{text.slice(start, start + search.length)}</mark>
      {text.slice(start + search.length)}
    </span>
  );
}
