export const runsOf = (workflow: string) => `/runs?${new URLSearchParams({ workflow })}`;
export const stepIn = (run: string, step: string) => `/runs/${run}?${new URLSearchParams({ step })}`;
