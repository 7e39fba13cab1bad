import { createContext, useContext } from "react";
import type { Schemas } from "../api/client";
import type { Actions } from "./useActions";
import type { Draft } from "./useDraft";

/** What previews are run with. None of it is saved. */
export type Sample = { files: Record<string, File | null>; params: Record<string, string | File | null> };

export type Lab = {
  draft: Draft;
  actions: Actions;
  readOnly: boolean;
  services: Schemas["ServiceSpec"][];
  sample: Sample;
  setSample: (sample: Sample) => void;
  run: Schemas["Run"] | undefined;
};

export const LabContext = createContext<Lab | null>(null);

export function useLab(): Lab {
  const lab = useContext(LabContext);
  if (!lab) throw new Error("This belongs inside the editor.");
  return lab;
}
