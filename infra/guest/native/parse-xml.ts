// The compiled agent gets this in place of @rgrove/parse-xml, which would add 2 MiB. It reads Azure's
// two documents. Unlike that library it refuses a DOCTYPE, which neither has. The tests compare them.

const NAME_START =
  ":A-Z_a-z\u{c0}-\u{d6}\u{d8}-\u{f6}\u{f8}-\u{2ff}\u{370}-\u{37d}\u{37f}-\u{1fff}\u{200c}-\u{200d}" +
  "\u{2070}-\u{218f}\u{2c00}-\u{2fef}\u{3001}-\u{d7ff}\u{f900}-\u{fdcf}\u{fdf0}-\u{fffd}\u{10000}-\u{effff}";
const NAME = `[${NAME_START}][${NAME_START}.\\d\u{b7}\u{300}-\u{36f}\u{203f}\u{2040}-]*`;
const SPACE = "[ \\t\\n]";
const ATTRIBUTE = `${SPACE}+(${NAME})${SPACE}*=${SPACE}*("[^<"]*"|'[^<']*')`;
const ATTRIBUTES = new RegExp(ATTRIBUTE, "gu");
const TOKENS = new RegExp(
  [
    "[^<]+",
    "<!--(?:-?[^-])*-->",
    `<\\?${NAME}(?:${SPACE}[^]*?)?\\?>`,
    "<!\\[CDATA\\[[^]*?\\]\\]>",
    `</${NAME}${SPACE}*>`,
    `<${NAME}(?:${ATTRIBUTE})*${SPACE}*/?>`,
  ].join("|"),
  "guy",
);
const FORBIDDEN = /[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
const ENTITIES = new Map([
  ["&amp;", "&"],
  ["&lt;", "<"],
  ["&gt;", ">"],
  ["&quot;", '"'],
  ["&apos;", "'"],
]);
const DEEPEST = 64;

export class XmlError extends Error {
  readonly line: number;

  constructor(line: number) {
    super(`the XML is not well-formed at line ${line}`);
    this.line = line;
  }
}

export class XmlElement {
  readonly name: string;
  readonly parent: XmlElement | undefined;
  readonly attributes: Record<string, string> = {};
  readonly children: XmlElement[] = [];
  /** The element's text and its children, in the order in which they came. */
  readonly content: (string | XmlElement)[] = [];

  constructor(name: string, parent: XmlElement | undefined) {
    this.name = name;
    this.parent = parent;
  }

  get text(): string {
    return this.content.map((part) => (typeof part === "string" ? part : part.text)).join("");
  }
}

export function parseXml(source: string): { root: XmlElement | null } {
  const xml = source.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const open: XmlElement[] = [];
  let root: XmlElement | null = null;
  let offset = 0;
  const fault = (): XmlError => new XmlError(xml.slice(0, offset).split("\n").length);

  for (const match of xml.matchAll(TOKENS)) {
    const token = match[0];
    const parent = open.at(-1);
    if (FORBIDDEN.test(token) || (offset > 0 && /^<\?xml[\s?]/i.test(token))) throw fault();
    if (token.startsWith("</")) {
      if (open.pop()?.name !== nameIn(token)) throw fault();
    } else if (token.startsWith("<![")) {
      if (!parent) throw fault();
      parent.content.push(token.slice("<![CDATA[".length, -"]]>".length));
    } else if (!token.startsWith("<")) {
      if (parent ? token.includes("]]>") : /[^ \t\n]/.test(token)) throw fault();
      parent?.content.push(withReferencesRead(token, fault));
    } else if (!/^<[!?]/.test(token)) {
      if (!parent && root) throw fault();
      if (open.length === DEEPEST) throw new RangeError("the XML is nested too deeply");
      const element = elementOf(token, parent, fault);
      root ??= element;
      if (!token.endsWith("/>")) open.push(element);
    }
    offset += token.length;
  }
  if (offset < xml.length || open.length > 0 || !root) throw fault();
  return { root };
}

function nameIn(tag: string): string {
  return /[^</> \t\n]+/.exec(tag)?.[0] ?? "";
}

function elementOf(tag: string, parent: XmlElement | undefined, fault: () => XmlError): XmlElement {
  const element = new XmlElement(nameIn(tag), parent);
  for (const match of tag.matchAll(ATTRIBUTES)) {
    const name = match[1] ?? "";
    if (Object.hasOwn(element.attributes, name)) throw fault();
    const value = (match[2] ?? "").slice(1, -1).replace(/[\t\n]/g, " ");
    element.attributes[name] = withReferencesRead(value, fault);
  }
  parent?.children.push(element);
  parent?.content.push(element);
  return element;
}

function withReferencesRead(text: string, fault: () => XmlError): string {
  return text.replace(/&[^&;]*;?/g, (reference) => {
    const entity = ENTITIES.get(reference);
    if (entity) return entity;
    if (!/^&#(?:\d+|x[\da-fA-F]+);$/.test(reference)) throw fault();
    // With a zero in front, `x41` is a number as JavaScript writes it.
    const point = Number(`0${reference.slice(2, -1)}`);
    const isSurrogate = point >= 0xd800 && point <= 0xdfff;
    if (point > 0x10ffff || isSurrogate || FORBIDDEN.test(String.fromCodePoint(point)))
      throw fault();
    return String.fromCodePoint(point);
  });
}
