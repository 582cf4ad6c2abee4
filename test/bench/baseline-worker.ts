import { createBaseline } from "./baseline.ts";

export default createBaseline((line) => console.log(JSON.stringify(line)));
