import { fromHalves } from "../../../util/address.ts";
import { hexHalves, type PrintedFrame, printedFrame, UNKNOWN } from "../printed.ts";

const ADDRESS = /^\s*(?:0x)?([0-9a-f]{1,16})(?:\s+|$)/;
const EXACT_LAYOUT = /^\t(?=[ 0-9a-f]{16}(?: |$)) *[0-9a-f]+(?: |$)/;
const OFFSET = /\+0x([0-9a-f]{1,16})$/;
const BRACKETED_ADDRESS = /^\[(?:0x([0-9a-f]{1,16})|0)\]$/;
const BARE_MODULE = /^[\w.+-]+$/;

/** Whether a line starts as perf starts a frame: a tab, then an address in 16 columns. */
export function hasFrameLayout(line: string): boolean {
  return EXACT_LAYOUT.test(line);
}

/** `ADDRESS symbol+0xOFFSET (module)`, where all but the address is optional. */
export function parseAddressedFrame(line: string): PrintedFrame | undefined {
  const address = ADDRESS.exec(line);
  if (!address) return undefined;
  return withAddress(parseNames(line.slice(address[0].length)), address[1]);
}

/** `symbol (module)` as `perf trace` prints it, with `[0xADDRESS]` where it found no symbol. */
export function parseNamedFrame(line: string): PrintedFrame | undefined {
  const names = parseNames(line.trimStart());
  if (names.module === undefined && !names.inlined) return undefined;
  const address = BRACKETED_ADDRESS.exec(names.symbol ?? "");
  if (!address) return names;
  names.symbol = undefined;
  return withAddress(names, address[1] ?? "0");
}

function withAddress(frame: PrintedFrame, digits: string): PrintedFrame {
  ({ hasAddress: frame.hasAddress, low: frame.low, high: frame.high } = hexHalves(digits));
  return frame;
}

function parseNames(text: string): PrintedFrame {
  const open = moduleStart(text);
  const before = open < 0 ? text : text.slice(0, open).trimEnd();
  const [module, moduleOffset] = open < 0 ? [] : splitOffset(text.slice(open + 1, -1));
  const inlined = module === "inlined";
  // Versions 4.13 and 4.14 print the module as well.
  if (inlined && / \([/[][^()]*\)$/.test(before.slice(-4096))) return Object.assign(parseNames(before), { inlined });
  const [symbol, symbolOffset] = splitOffset(before);
  return printedFrame({
    symbol: symbol === "" || symbol === UNKNOWN ? undefined : symbol,
    symbolOffset,
    module: open < 0 || inlined ? undefined : module || UNKNOWN,
    moduleOffset: inlined ? undefined : moduleOffset,
    inlined,
  });
}

function splitOffset(text: string): [name: string, offset: number | undefined] {
  const found = OFFSET.exec(text.slice(-19));
  if (!found) return [text, undefined];
  const { low, high } = hexHalves(found[1]);
  return [text.slice(0, -found[0].length), fromHalves(low, high)];
}

/** Where the closing `(module)` opens, or -1. Both the symbol and the path may hold spaces and parentheses. */
function moduleStart(text: string): number {
  if (!text.endsWith(")")) return -1;
  const open = matchingParenthesis(text);
  const standsAlone = open === 0 || (open > 0 && /\s/.test(text[open - 1]));
  if (standsAlone && "/[)".includes(text[open + 1])) return open;
  const unbalancedPath = ` ${text}`.lastIndexOf(" (/");
  const inner = text.slice(open + 1, -1);
  if (standsAlone && (inner === "inlined" || (unbalancedPath < 0 && BARE_MODULE.test(inner)))) return open;
  if (unbalancedPath >= 0) return unbalancedPath;
  return standsAlone && OFFSET.test(text.slice(Math.max(0, open - 20), open).trimEnd()) ? open : -1;
}

function matchingParenthesis(text: string): number {
  for (let at = text.length - 1, depth = 0; at >= 0; at--) {
    if (text[at] === ")") depth++;
    else if (text[at] === "(" && --depth === 0) return at;
  }
  return -1;
}
