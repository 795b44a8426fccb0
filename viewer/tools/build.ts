// Builds dist/page.html, which the command embeds. With --check it only compares.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const OUTPUT = "dist/page.html";
const read = (path: string) => readFileSync(path, "utf8");

function bundle(entry: string): { text: string; packages: string[] } {
  const { outputFiles, metafile } = buildSync({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    lineLimit: 400,
    target: ["chrome111", "firefox121", "safari16.4"],
    metafile: true,
    write: false,
  });
  const folders = Object.keys(metafile.inputs).flatMap(
    (input) => input.match(/node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? [],
  );
  return { text: outputFiles[0].text, packages: [...new Set(folders)].sort() };
}

const hashOf = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const script = bundle("src/main.tsx");
const style = bundle("src/style/all.css");
const parts: Record<string, string> = {
  script: script.text,
  style: style.text,
  // The browser itself then refuses any request, and any script but this one.
  policy: `default-src 'none'; img-src data:; script-src ${hashOf(script.text)}; style-src ${hashOf(style.text)}`,
  licences: script.packages
    .map((name) => `This page includes ${name}:\n\n${read(`node_modules/${name}/LICENSE`).trim()}`)
    .join("\n\n"),
};
const page = read("src/page.html").replace(/{{(\w+)}}/g, (_, name: string) => parts[name]);

if (!process.argv.includes("--check")) {
  writeFileSync(OUTPUT, page);
} else if (read(OUTPUT) !== page) {
  console.error(`viewer/${OUTPUT} is not what its source gives: run 'npm run build' in viewer/`);
  process.exit(1);
}
