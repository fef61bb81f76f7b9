// @ts-check
// Asks the scripted service through its vendor's SDK, or signs a recorded request with AWS's signer.

/** @typedef {{ service: string, model: string, url: string, token: string }} Question */
/** @typedef {{ path: string, headers: [string, string][], body: string }} Recorded */
/** @typedef {{ text: string, input: unknown }} Answer */

/** @type {[{ role: 'user', content: string }]} */
const messages = [{ role: 'user', content: 'Go' }];

/**
 * Each reads the variables that skillrun was run with.
 * @type {Record<string, (question: Question) => Promise<any>>}
 */
const claudeClients = {
  Anthropic: async () => new (await import('@anthropic-ai/sdk')).Anthropic(),
  Bedrock: async () => new (await import('@anthropic-ai/bedrock-sdk')).AnthropicBedrock(),
  Mantle: async () => new (await import('@anthropic-ai/bedrock-sdk')).AnthropicBedrockMantle(),
  AnthropicAws: async () => new (await import('@anthropic-ai/aws-sdk')).AnthropicAws(),
  Foundry: async () => new (await import('@anthropic-ai/foundry-sdk')).AnthropicFoundry(),
  Vertex: async ({ token }) => {
    /** @type {any} */
    const authClient = { getRequestHeaders: async () => new Headers({ authorization: `Bearer ${token}` }) };
    return new (await import('@anthropic-ai/vertex-sdk')).AnthropicVertex({ authClient });
  },
};

/** @type {(question: Question) => Promise<Answer>} */
async function ask(question) {
  const { service, model, url } = question;
  if (service in claudeClients) {
    const client = await claudeClients[service](question);
    const { content } = await client.messages.stream({ model, messages, max_tokens: 100 }).finalMessage();
    return { text: content[1].text, input: content[2].input };
  }
  if (service === 'Ollama') {
    const client = new (await import('ollama')).Ollama({ host: url });
    const answer = { text: '', input: /** @type {unknown} */ (null) };
    for await (const { message } of await client.chat({ model, messages, stream: true })) {
      answer.text += message.content;
      answer.input ??= message.tool_calls?.[0].function.arguments;
    }
    return answer;
  }
  const { OpenAI, AzureOpenAI } = await import('openai');
  const client = service === 'Azure' ? new AzureOpenAI() : new OpenAI();
  if (service === 'Gateway') {
    /** @type {any} */
    const message = await client.chat.completions.stream({ model, messages }).finalMessage();
    return { text: message.content, input: JSON.parse(message.tool_calls[0].function.arguments) };
  }
  /** @type {any} */
  const { output, error } = await client.responses.stream({ model, input: messages }).finalResponse();
  if (error) throw new Error(error.message);
  return { text: output[1].content[0].text, input: JSON.parse(output[2].arguments) };
}

/** @type {(request: Recorded, secretAccessKey: string) => Promise<Record<string, string>>} */
async function sign({ path, headers, body }, secretAccessKey) {
  const { SignatureV4 } = await import('@smithy/signature-v4');
  const { Sha256 } = await import('@aws-crypto/sha256-js');
  const sent = Object.fromEntries(headers);
  const [, accessKeyId, region, service, names] =
    sent.authorization.match(/Credential=(\w+)\/\d+\/([^/]+)\/([^/]+)\/.*SignedHeaders=([^,]+)/) ?? [];
  const credentials = { accessKeyId, secretAccessKey };
  const signer = new SignatureV4({ service, region, credentials, sha256: Sha256 });
  // The signer is left to hash the body itself.
  const signed = names.split(';').filter(name => name !== 'x-amz-content-sha256');
  const request = {
    method: 'POST',
    protocol: 'http:',
    hostname: sent.host,
    path,
    body,
    headers: Object.fromEntries(signed.map(name => [name, sent[name]])),
  };
  const time = sent['x-amz-date'].replace(/(....)(..)(..)T(..)(..)(..)/, '$1-$2-$3T$4:$5:$6');
  return (await signer.sign(request, { signingDate: new Date(time) })).headers;
}

const task = JSON.parse(process.argv[2]);
const work = task.sign ? sign(task.sign, task.secret) : ask(task);
console.log(JSON.stringify(await work.catch(error => ({ error: String(error) }))));
