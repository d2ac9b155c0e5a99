import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, Output, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [, baseURL, provider, name] = process.argv;
const create = { openai: createOpenAI, anthropic: createAnthropic }[provider];
const model = create({ baseURL, apiKey: "unused" })(name);
const stock = tool({ inputSchema: z.object({ item: z.string() }), execute: () => 4 });
const loop = { model, prompt: "Lamps?", tools: { stock }, stopWhen: stepCountIs(3) };
const output = Output.object({ schema: z.object({ item: z.string(), count: z.number() }) });
const question = { role: "user", content: "Hello?" };

async function streamedError() {
  let message;
  const onError = ({ error }) => (message ??= error.message ?? error.error?.message);
  await streamText({ model, prompt: "Hello?", onError }).consumeStream();
  return message.slice(0, 16);
}

const first = await generateText({ model, messages: [question] });
const history = [question, ...first.response.messages, question];
const second = streamText({ model, messages: history });
const said = [first.text, await second.text];
history.push(...(await second.response).messages, question);
said.push(
  (await generateText({ model, messages: history })).text,
  (await generateText(loop)).text,
  await streamText(loop).text,
  (await generateText({ model, prompt: "Lamps?", output })).output,
  await generateText({ model, prompt: "Hello?" }).catch((error) => error.statusCode),
  await streamedError(),
);
console.log(JSON.stringify(said));
