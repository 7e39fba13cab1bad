import { Fragment } from "react";
import classes from "./run.module.css";

/** Names and their values. Those without a value are left out. */
export function Facts({ of }: { of: Record<string, unknown> }) {
  const given = Object.entries(of).filter(([, value]) => value != null && value !== "");
  return (
    <dl className={classes.facts}>
      {given.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{typeof value === "string" ? value : JSON.stringify(value)}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

export const exactly = (time: string | null | undefined) => time && new Date(time).toLocaleString();
