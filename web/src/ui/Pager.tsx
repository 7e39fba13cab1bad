import { Pagination } from "@mantine/core";

/** Nothing if there is only one page. */
export function Pager({ pages, page, onChange }: { pages: number; page: number; onChange: (page: number) => void }) {
  if (pages <= 1) return null;
  return (
    <Pagination
      total={pages}
      value={page}
      onChange={onChange}
      mx="auto"
      getControlProps={(control) => ({ "aria-label": `${control} page` })}
    />
  );
}
