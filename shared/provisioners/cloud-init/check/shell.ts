import { forEachChild, parse, type Statement, type SyntaxNode } from "unbash";
import type { CheckedFile } from "../../provisioner.ts";
import { interpreterOf, scriptsOf } from "./scripts.ts";

interface ShellFault {
  severity: "error" | "warning";
  offset: number;
  message: string;
  fix: string;
}

export const SHELL_FIX =
  "look here and above for a quote, bracket or block that is left open or closed twice";

// The parser reads a substitution's text again at each depth, and searches the waiting
// here-documents for each new one. These limits keep it quick.
const DEEPEST_SUBSTITUTION_CHECKED = 3;
const DEEPEST_NESTING = 16;
const MOST_HERE_DOCUMENTS = 2000;

/** Reports the syntax errors in one layer's shell scripts, `bootcmd` and `runcmd`. */
export function checkScripts(files: CheckedFile[]): void {
  const sources = new Map(files.map(({ compiled, source }) => [compiled?.name, source]));
  for (const { text, originOf } of scriptsOf(files.flatMap(({ compiled }) => compiled ?? []))) {
    const { fault } = isShellScript(text) ? parseShell(text) : {};
    if (!fault) continue;
    const { name, offsetIn } = originOf(fault.offset);
    const source = sources.get(name);
    const report = fault.severity === "error" ? "error" : "warn";
    source?.[report](offsetIn(source.text), fault.message, fault.fix);
  }
}

export function isShellScript(script: string): boolean {
  return /^(?:ba|da|a)?sh$/.test(interpreterOf(script));
}

/**
 * Parses a script as bash, which accepts what the smaller shells do, and returns its first fault.
 * `end` is where a shell stops reading: what follows an `exit` may be data, or another language.
 */
export function parseShell(script: string): { end: number; fault?: ShellFault } {
  if (isTooIntricate(script)) {
    const message = `this script is not checked for syntax: it nests substitutions over ${DEEPEST_NESTING} deep, or has over ${MOST_HERE_DOCUMENTS} here-documents`;
    return {
      end: 0,
      fault: { severity: "warning", offset: 0, message, fix: "simplify or split it" },
    };
  }
  const root = parse(script);
  const last = root.commands.find(isLastCommand);
  const end = last ? endOfLine(script, last.end) : script.length;
  // What follows the last command is left out, so that it cannot disturb the parser.
  const fault = firstFault(last ? parse(script.slice(0, end)) : root);
  if (!fault) return { end };
  // An alias can stand for a keyword, and the parser's depth is less than a shell's.
  const isUnsure = usesAliases(script) || fault.message.includes("nesting depth");
  // A fault at the very end belongs to the last line that has text.
  const offset = Math.min(fault.offset, script.slice(0, end).trimEnd().length - 1);
  return { end, fault: { ...fault, offset, ...(isUnsure && { severity: "warning" }) } };
}

function isTooIntricate(script: string): boolean {
  let [depth, hereDocuments] = [0, 0];
  for (const [token] of script.matchAll(/<<|[$<>]\(+|\$[{[]|[)}\]]/g)) {
    if (token === "<<") hereDocuments++;
    else depth = token.length > 1 ? depth + token.length - 1 : Math.max(depth - 1, 0);
    if (depth > DEEPEST_NESTING || hereDocuments > MOST_HERE_DOCUMENTS) return true;
  }
  return false;
}

function usesAliases(script: string): boolean {
  return /^[ \t]*alias [\w-]+=["']?(?:[{}(]|(?:if|then|fi|for|while|until|do|done|case|esac)\b)/m.test(
    script,
  );
}

function endOfLine(text: string, offset: number): number {
  return text.indexOf("\n", offset) + 1 || text.length;
}

function isLastCommand({ command, background }: Statement): boolean {
  if (background || command.type !== "Command") return false;
  // A here-document's text comes after the end of its command's line.
  if (command.redirects.some(({ type }) => type === "HereDoc")) return false;
  const name = command.name?.value;
  return name === "exit" || (name === "exec" && command.args.length > 0);
}

/** This loops and does not recurse, since a script can nest deeper than the call stack. */
function firstFault(root: SyntaxNode): ShellFault | undefined {
  let unended: ShellFault | undefined;
  const waiting: [node: SyntaxNode, depth: number][] = [[root, 0]];
  for (const [node, depth] of waiting) {
    const [error] = node.type === "Script" ? (node.errors ?? []) : [];
    if (error) {
      const message = `shell syntax error: ${error.message.slice(0, 100)}`;
      return { severity: "error", offset: error.pos, message, fix: SHELL_FIX };
    }
    if (node.type === "HereDoc" && !node.closing && depth === 0) {
      const message = "this here-document never ends, so it takes in every later command";
      const fix = "put its end marker alone on a line, with no spaces before it";
      unended ??= { severity: "warning", offset: node.pos, message, fix };
    }
    // A shell parses backticks and here-documents only if it comes to run them.
    const isParsedLater =
      node.type === "HereDoc" || (node.type === "CommandExpansion" && node.text.startsWith("`"));
    if (isParsedLater || depth > DEEPEST_SUBSTITUTION_CHECKED) continue;
    forEachChild(node, (child) => waiting.push([child, depth + Number(child.type === "Script")]));
  }
  return unended;
}
