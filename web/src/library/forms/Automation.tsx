import { type Edited, ModelForm, Records, textOf } from "./ModelForm";

export const AUTOMATION_KEYS = ["triggers", "suspend"];
const OF_A_TRIGGER = { change: textOf("resource"), after: textOf("workflow") };

/** A definition's triggers, and the windows that suspend them. The `usual` kinds of trigger come first. */
export function Automation({ usual, ...edited }: Edited & { usual: string[] }) {
  return (
    <>
      <Records field="triggers" noun="trigger" {...edited}>
        {(trigger) => <ModelForm model="Trigger" first={usual} controls={OF_A_TRIGGER} {...trigger} />}
      </Records>
      <Records field="suspend" noun="suspension" {...edited}>
        {(window) => <ModelForm model="Window" first={[]} {...window} />}
      </Records>
    </>
  );
}
