import * as library from "@rgrove/parse-xml";
import { expect, test } from "vitest";
import * as standIn from "../../infra/guest/native/parse-xml.ts";
import { ovfDocument } from "../support/azure.ts";
import { mutationsOf } from "../support/fuzz.ts";

const VARIED = `<?pi x?><!-- a --><a b='1&#x41;\t' c:d="&quot;">x&amp;&#65;\r\n<![CDATA[<&]]><e/>y</a>\n`;

function treeOf({ parseXml, XmlElement }, xml) {
  const describe = ({ name, attributes, text, children }) => [
    name,
    Object.entries(attributes),
    text,
    children.filter((child) => child instanceof XmlElement).map(describe),
  ];
  try {
    return describe(parseXml(xml).root);
  } catch {
    return "refused";
  }
}

test.each([
  // The agent blanks out the declaration before it parses an OVF.
  ["an OVF", ovfDocument().replace(/^<\?xml.*/, "")],
  ["a document with every kind of node", VARIED],
])(
  "the native agent's XML reader agrees with the library on changed copies of %s",
  async (_, xml) => {
    expect(treeOf(standIn, xml)).not.toBe("refused");
    for (const changed of [xml, ...(await mutationsOf(xml, 3000))])
      expect.soft(treeOf(standIn, changed), changed).toEqual(treeOf(library, changed));
  },
);
