import classes from "./sharing.module.css";

/** A key, a hash or JSON, in full. */
export function Verbatim({ children }: { children: string }) {
  return <pre className={classes.code}>{children}</pre>;
}
