use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;
use crate::model::{
    Arguments, Block, Conversation, Message, Reply, Role, Stop, ToolCall, ToolSpec, Usage,
    auth::Credential, fault::Fault,
};

const APIS: [Api; 3] = [Api::Anthropic, Api::Chat, Api::Responses];

fn events(api: Api) -> Vec<Value> {
    let arguments = r#"{"command":"echo 你好"}"#;
    let (head, tail) = arguments.split_at(9);
    match api {
        Api::Anthropic => {
            let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
            let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
            vec![
                json!({"type": "message_start", "message": {"usage": {"input_tokens": 7, "cache_read_input_tokens": 90}}}),
                start(0, json!({"type": "thinking", "thinking": ""})),
                delta(0, json!({"type": "signature_delta", "signature": "sealed"})),
                start(1, json!({"type": "text", "text": ""})),
                delta(1, json!({"type": "text_delta", "text": "Voilà"})),
                json!({"type": "ping"}),
                start(
                    2,
                    json!({"type": "tool_use", "id": "c1", "name": "Bash", "input": {}}),
                ),
                delta(2, json!({"type": "input_json_delta", "partial_json": head})),
                delta(2, json!({"type": "input_json_delta", "partial_json": tail})),
                json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}}),
                json!({"type": "message_stop"}),
            ]
        }
        Api::Chat => vec![
            chunk(json!({"reasoning_content": "sealed"})),
            chunk(json!({"content": "Voilà", "reasoning_content": null})),
            call_chunk(
                json!({"index": 0, "id": "c1", "function": {"name": "Bash", "arguments": head}}),
            ),
            call_chunk(json!({"index": 0, "function": {"arguments": tail}})),
            json!({
                "choices": [{"delta": {}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 97, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 90}},
            }),
        ],
        Api::Ollama => unreachable!("its stream is not made of these events"),
        Api::Responses => {
            let item = |item| json!({"type": "response.output_item.done", "item": item});
            vec![
                item(json!({"type": "reasoning", "id": "r1", "encrypted_content": "sealed"})),
                item(
                    json!({"type": "message", "content": [{"type": "output_text", "text": "Voilà"}]}),
                ),
                item(
                    json!({"type": "function_call", "call_id": "c1", "name": "Bash", "arguments": arguments}),
                ),
                json!({"type": "response.completed", "response": {
                    "usage": {"input_tokens": 97, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 90}},
                }}),
            ]
        }
    }
}

fn chunk(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn call_chunk(call: Value) -> Value {
    chunk(json!({"tool_calls": [call]}))
}

fn wire(events: &[Value]) -> Vec<u8> {
    events
        .iter()
        .flat_map(|event| format!("data: {event}\r\n\r\n").into_bytes())
        .collect()
}

fn draft<'a>(api: Api, chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Draft, Fault> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    runtime.block_on(read(
        api,
        Framing::ServerSent,
        futures_util::stream::iter(chunks).map(Ok),
        Duration::from_secs(600),
        None,
    ))
}

fn conversation(tool: &str, messages: Vec<Message>) -> Conversation {
    let tool = ToolSpec {
        name: tool.into(),
        description: String::new(),
        input_schema: json!({}),
    };
    let mut conversation = Conversation::new("Rules".into(), Arc::new([tool]));
    conversation.messages = messages;
    conversation
}

fn reply(api: Api, events: &[Value]) -> Reply {
    let mut draft = draft(api, [&wire(events)[..], b"data: [DONE]\n\n"]).unwrap();
    draft.estimate_missing_usage(300);
    draft.into_reply(&conversation("Bash", Vec::new()))
}

fn calls(reply: &Reply) -> Vec<Value> {
    reply.calls().map(|call| json!(call)).collect()
}

fn request(api: Api, id: &str, conversation: &Conversation, effort: Option<&str>) -> Value {
    let endpoint = Endpoint {
        base: "http://127.0.0.1/".parse().unwrap(),
        route: Route::Plain,
        headers: HeaderMap::new(),
        credential: Credential::None,
    };
    let target = Target {
        endpoint,
        id: id.into(),
        max_output: None,
        ollama_window: 8000,
        is_openrouter: false,
        lacks_search: false,
    };
    let request = Request {
        conversation,
        effort,
        step: "",
        role: &Role::Worker,
        on_retry: &|_, _| {},
        on_prose: None,
    };
    serde_json::from_slice(&target.body(api, request, None).unwrap()).unwrap()
}

fn said(text: &str) -> Message {
    Message::User {
        results: Vec::new(),
        texts: vec![text.into()],
    }
}

#[test]
fn each_api_gives_the_same_reply_and_gets_its_reasoning_back() {
    for api in APIS {
        let reply = reply(api, &events(api));
        assert_eq!(
            calls(&reply),
            [json!({"id": "c1", "name": "Bash", "input": {"command": "echo 你好"}})]
        );
        assert!(
            reply
                .blocks
                .iter()
                .any(|block| matches!(block, Block::Text(text) if text == "Voilà"))
        );
        let usage = Usage {
            input_tokens: 7,
            output_tokens: 5,
            cache_read_input_tokens: 90,
            ..Usage::default()
        };
        assert_eq!((reply.stop, reply.usage), (Stop::Finished, usage));

        let next = request(
            api,
            "m",
            &conversation("Bash", vec![Message::Assistant(reply.blocks)]),
            None,
        );
        let (sent, original) = match api {
            Api::Anthropic => (
                &next["messages"][0]["content"][0],
                json!({"type": "thinking", "thinking": "", "signature": "sealed"}),
            ),
            Api::Chat => (&next["messages"][1]["reasoning_content"], json!("sealed")),
            _ => (
                &next["input"],
                events(api)[..3]
                    .iter()
                    .map(|event| event["item"].clone())
                    .collect(),
            ),
        };
        assert_eq!(*sent, original);
    }
}

#[test]
fn calls_without_ids_or_indexes_stay_apart() {
    let whole = |command| {
        call_chunk(json!({"function": {"name": "Bash", "arguments": {"command": command}}}))
    };
    let reply = reply(Api::Chat, &[whole("a"), whole("b")]);
    let call = |id, command| json!({"id": id, "name": "Bash", "input": {"command": command}});
    assert_eq!(
        calls(&reply),
        [call("call_0_1", "a"), call("call_0_2", "b")]
    );
    assert_eq!(
        reply.usage.input_tokens, 100,
        "an estimate stands in for a missing count"
    );
}

#[test]
fn pieces_of_calls_may_interleave_and_repeat_the_name() {
    let piece = |index, id, text| {
        call_chunk(
            json!({"index": index, "id": id, "function": {"name": "Bash", "arguments": text}}),
        )
    };
    let reply = reply(
        Api::Chat,
        &[
            piece(0, "a", "{\"n\":"),
            piece(1, "b", "{\"n\":"),
            piece(0, "", "0}"),
            piece(1, "b", "1}"),
        ],
    );
    let call = |id, n| json!({"id": id, "name": "Bash", "input": {"n": n}});
    assert_eq!(calls(&reply), [call("a", 0), call("b", 1)]);
}

#[test]
fn signed_reasoning_details_are_joined() {
    let detail = |text, signature| {
        chunk(
            json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]}),
        )
    };
    let reply = reply(
        Api::Chat,
        &[
            detail("one ", ""),
            detail("two", ""),
            detail("", "sealed"),
            chunk(json!({"content": "ok"})),
        ],
    );
    let next = request(
        Api::Chat,
        "m",
        &conversation("Bash", vec![Message::Assistant(reply.blocks)]),
        None,
    );
    let whole =
        json!([{"type": "reasoning.text", "index": 0, "text": "one two", "signature": "sealed"}]);
    assert_eq!(next["messages"][1]["reasoning_details"], whole);
}

#[test]
fn a_signature_on_a_call_goes_back_with_that_call() {
    let extra = json!({"google": {"thought_signature": "sealed"}});
    let function = json!({"name": "Bash", "arguments": "{}"});
    let events = [
        call_chunk(json!({"index": 0, "id": "a", "function": function, "extra_content": extra})),
        call_chunk(json!({"index": 1, "id": "b", "function": function})),
    ];
    let history = conversation(
        "Bash",
        vec![
            said("Go"),
            Message::Assistant(reply(Api::Chat, &events).blocks),
        ],
    );
    let sent = &request(Api::Chat, "gemini", &history, None)["messages"][2];
    assert_eq!(
        [0, 1].map(|index| sent["tool_calls"][index].get("extra_content")),
        [Some(&extra), None]
    );
    assert!(sent.get("extra_content").is_none());
}

#[test]
fn a_reply_that_fills_the_window_is_an_overflow() {
    let reason = "model_context_window_exceeded";
    for (api, event) in [
        (
            Api::Anthropic,
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
        ),
        (Api::Chat, json!({"choices": [{"finish_reason": reason}]})),
    ] {
        let fault = draft(api, [&wire(&[event])[..]]).unwrap_err();
        assert_eq!(fault.kind, crate::model::ModelErrorKind::ContextOverflow);
    }
}

#[test]
fn a_call_cut_off_before_its_arguments_is_malformed() {
    let start = call_chunk(json!({"id": "c1", "function": {"name": "Bash"}}));
    let reply = reply(
        Api::Chat,
        &[start, json!({"choices": [{"finish_reason": "length"}]})],
    );
    assert_eq!(
        (reply.stop, &calls(&reply)[0]["input"]),
        (Stop::Length, &json!(""))
    );
}

#[test]
fn a_long_tool_name_is_shortened_and_restored() {
    let name = format!("mcp__{}__look.up", "server".repeat(12));
    let conversation = conversation(&name, Vec::new());
    let short =
        request(Api::Chat, "m", &conversation, None)["tools"][0]["function"]["name"].clone();
    assert_eq!(text(&short).len(), 64);
    let stream = wire(&[
        call_chunk(json!({"function": {"name": short}})),
        json!({"choices": [{"finish_reason": "stop"}]}),
    ]);
    assert_eq!(
        calls(
            &draft(Api::Chat, [&stream[..]])
                .unwrap()
                .into_reply(&conversation)
        )[0]["name"],
        name
    );
}

#[test]
fn effort_is_written_as_each_api_takes_it() {
    let body = |api, id| {
        request(
            api,
            id,
            &conversation("Bash", vec![said("Go")]),
            Some("high"),
        )
    };
    assert_eq!(
        body(Api::Anthropic, "claude-opus-5-5")["output_config"],
        json!({"effort": "high"})
    );
    assert_eq!(
        body(Api::Anthropic, "claude-opus-4-8")["thinking"],
        json!({"type": "adaptive"})
    );
    assert_eq!(body(Api::Chat, "gpt-5.6-sol")["reasoning_effort"], "none");
    assert_eq!(body(Api::Chat, "gpt-5.4").get("reasoning_effort"), None);
    assert_eq!(
        body(Api::Responses, "gpt-5.6-sol")["reasoning"]["effort"],
        "high"
    );
}

#[test]
fn a_history_is_never_one_that_the_service_would_refuse() {
    let broken = ToolCall {
        id: "c1".into(),
        name: "Bash".into(),
        input: Arguments::Malformed("{\"comm".into()),
    };
    let result = ToolResult {
        call_id: "c1".into(),
        text: String::new(),
        image: None,
        is_error: true,
    };
    let conversation = conversation(
        "Bash",
        vec![
            said("Go"),
            Message::Assistant(Vec::new()),
            said("Go on"),
            Message::Assistant(vec![Block::Call(broken)]),
            Message::User {
                results: vec![result],
                texts: vec![" ".into()],
            },
        ],
    );
    let mark = json!({"type": "ephemeral"});
    assert_eq!(
        request(Api::Anthropic, "m", &conversation, None)["messages"],
        json!([
            {"role": "user", "content": [{"type": "text", "text": "Go"}]},
            {"role": "assistant", "content": [{"type": "text", "text": "(no reply)"}]},
            {"role": "user", "content": [{"type": "text", "text": "Go on", "cache_control": mark}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "Bash", "input": {}}]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "c1", "content": "(no output)", "is_error": true, "cache_control": mark},
            ]},
        ])
    );
    assert_eq!(
        request(Api::Chat, "deepseek-flash", &conversation, None)["messages"][4],
        json!({
            "role": "assistant", "content": "", "reasoning_content": "",
            "tool_calls": [{"type": "function", "id": "c1", "function": {"name": "Bash", "arguments": "{}"}}],
        })
    );
}

#[test]
fn an_endless_stream_is_given_up() {
    let comment = [b":", &[b' '; 1 << 20][..], b"\n"].concat();
    let fault = draft(Api::Chat, std::iter::repeat(&comment[..])).unwrap_err();
    assert!(fault.message.contains("longer than 128 MB"), "{fault:?}");
}

/// Replaces the `nth` value, counting depth first.
fn spoil(value: &mut Value, nth: &mut usize, with: &Value) {
    *nth = nth.wrapping_sub(1);
    match value {
        _ if *nth == usize::MAX => *value = with.clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| spoil(item, nth, with)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| spoil(field, nth, with)),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn chunking_changes_nothing(api in prop::sample::select(&APIS[..]), size in 1..200usize) {
        let stream = wire(&events(api));
        prop_assert_eq!(draft(api, stream.chunks(size)).unwrap(), draft(api, [&stream[..]]).unwrap());
    }

    #[test]
    fn a_stream_cut_anywhere_is_no_reply(api in prop::sample::select(&APIS[..]), at: prop::sample::Index) {
        let stream = wire(&events(api));
        let cut = &stream[..at.index(stream.len() - 2)];
        prop_assert!(draft(api, [cut]).unwrap_err().transient);
    }

    #[test]
    fn garbage_is_no_reply(api in prop::sample::select(&APIS[..]), garbage: Vec<u8>) {
        let stream = [&b"data: {"[..], &garbage, b"\n\n"];
        prop_assert!(draft(api, stream).is_err());
    }

    #[test]
    fn any_value_in_any_field_is_survived(
        api in prop::sample::select(&APIS[..]),
        changes in prop::collection::vec((1..70usize, prop::sample::select(vec![
            json!(null), json!(-1), json!(u64::MAX), json!(""), json!("tool_use"), json!([[]]), json!({"type": 1}),
        ])), 1..4),
    ) {
        let mut events = Value::from(events(api));
        for (mut nth, with) in changes {
            spoil(&mut events, &mut nth, &with);
        }
        if let Ok(draft) = draft(api, [&wire(list(&events))[..]]) {
            let reply = draft.into_reply(&conversation("Bash", Vec::new()));
            prop_assert!(calls(&reply).iter().all(|call| call["id"] != ""));
            let next = request(api, "m", &conversation("Bash", vec![Message::Assistant(reply.blocks)]), None);
            prop_assert_eq!(&next["model"], "m");
        }
    }
}

#[test]
fn a_request_is_the_same_whatever_was_sent_before() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut growing = conversation("Bash", Vec::new());
    let mut api = Api::Anthropic;
    let mut model = "one";
    for round in 0..60 {
        let id = format!("c{round}");
        let call = Block::Call(ToolCall {
            id: id.clone(),
            name: "Bash".into(),
            input: Arguments::Malformed(String::new()),
        });
        let result = ToolResult {
            call_id: id,
            text: format!("result {round}"),
            image: None,
            is_error: random.bool(),
        };
        growing.messages.push(Message::Assistant(vec![call]));
        growing.messages.push(Message::User {
            results: vec![result],
            texts: vec!["Go on.".into(); random.usize(..2)],
        });
        if random.u8(..4) == 0 {
            let apis = [Api::Anthropic, Api::Chat, Api::Responses, Api::Ollama];
            api = random.choice(apis).unwrap();
            model = random.choice(["one", "deepseek-chat"]).unwrap();
        }
        let afresh = request(api, model, &growing.clone(), None);
        assert_eq!(request(api, model, &growing, None), afresh, "{round}");
    }
}
