import OpenAI from "openai";

const chat = new OpenAI({ baseURL: process.argv[1], apiKey: "unused" }).chat.completions;
const ask = { model: "x", messages: [{ role: "user", content: "Hello?" }] };
const stock = { name: "stock", parameters: { type: "object" }, function: () => 4 };
const code = (error) => error.code;

async function streamed() {
  let text = "";
  for await (const chunk of await chat.create({ ...ask, stream: true })) {
    text += chunk.choices[0].delta.content ?? "";
  }
  return text;
}

const said = [
  (await chat.create(ask)).choices[0].message.content,
  await streamed(),
  await chat.runTools({ ...ask, stream: true, tools: [{ type: "function", function: stock }] }).finalContent(),
  await chat.create(ask).catch(code),
  await streamed().catch(code),
];
console.log(JSON.stringify(said));
