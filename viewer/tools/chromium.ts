import { type Browser, chromium } from "playwright-core";

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: docs/report.md says how to run this`);
  return value;
}

export const launch = (): Promise<Browser> =>
  chromium.launch({
    executablePath: setting("CHROMIUM"),
    args: ["--disable-gpu", "--disable-quic"],
    timeout: 0,
  });
