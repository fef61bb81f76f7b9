//! From the words and flags that start a skill to its typed inputs.

use std::path::Path;

use serde_json::Value;
use skillrun_grammar::{Graph, Input, Type, nearest};

use crate::{engine::eval::admit, record::Values};

/// `named` are the trigger's slots and `--input` pairs. The words fill the other inputs in order.
pub(crate) fn bind(
    graph: &Graph,
    words: &[String],
    named: &[(String, String)],
    root: &Path,
) -> Result<Values, String> {
    let mut given = Values::new();
    for (name, text) in named {
        let input = graph
            .inputs
            .iter()
            .find(|input| &input.name == name)
            .ok_or_else(|| unknown(graph, name))?;
        if given.insert(name.clone(), parse(input, text)?).is_some() {
            return Err(format!("the input `{name}` is given twice"));
        }
    }
    let open: Vec<_> = graph
        .inputs
        .iter()
        .filter(|input| !given.contains_key(&input.name))
        .collect();
    // A skill that takes one sentence, and perhaps some switches, need not have it quoted.
    let is_switch = |input: &&Input| input.ty == Type::Bool && input.default.is_some();
    let sets_switches = words
        .iter()
        .skip(1)
        .all(|word| Type::Bool.parse_value(word).is_ok())
        && words.len() <= open.len();
    let takes_sentence = matches!(open.as_slice(), [first, rest @ ..] if first.ty == Type::String && first.default.is_none() && rest.iter().all(is_switch));
    let words = if takes_sentence && !sets_switches {
        vec![words.join(" ")]
    } else {
        words.to_vec()
    };
    if words.len() > open.len() && !graph.takes_arguments() && !graph.uses_arguments() {
        return Err(format!(
            "`{}` is one argument too many.\n{}",
            words[open.len()],
            usage(graph)
        ));
    }
    for (input, word) in open.into_iter().zip(&words) {
        given.insert(input.name.clone(), parse(input, word)?);
    }
    complete(graph, given, root)
}

/// Adds the defaults and checks every type.
pub(crate) fn complete(graph: &Graph, mut given: Values, root: &Path) -> Result<Values, String> {
    let value = |input: &Input| {
        let default = input
            .default
            .clone()
            .or(input.ty.is_optional().then_some(Value::Null));
        let missing = || format!("the input `{}` is missing.\n{}", input.name, usage(graph));
        let value = given.remove(&input.name).or(default).ok_or_else(missing)?;
        Ok((
            input.name.clone(),
            admit(&input.ty, value, root).map_err(|fault| ill_typed(input, fault))?,
        ))
    };
    graph.inputs.iter().map(value).collect()
}

fn parse(input: &Input, text: &str) -> Result<Value, String> {
    input
        .ty
        .parse_value(text)
        .map_err(|fault| ill_typed(input, fault))
}

fn ill_typed(input: &Input, fault: impl std::fmt::Display) -> String {
    format!("the input `{}` must be {}: {fault}", input.name, input.ty)
}

fn unknown(graph: &Graph, name: &str) -> String {
    let near = nearest(name, graph.inputs.iter().map(|input| input.name.as_str()));
    let suggestion = near
        .map(|near| format!(" Did you mean `{near}`?"))
        .unwrap_or_default();
    format!(
        "`{}` has no input `{name}`.{suggestion}\n{}",
        graph.name,
        usage(graph)
    )
}

fn usage(graph: &Graph) -> String {
    let word = |input: &Input| match input.is_required() {
        true => format!(" <{}>", input.name),
        false => format!(" [{}]", input.name),
    };
    let line = |input: &Input| {
        let doc = input
            .doc
            .iter()
            .map(|doc| format!("  # {doc}"))
            .collect::<String>();
        format!("\n  {}: {}{doc}", input.name, input.ty)
    };
    let (words, lines): (String, String) = graph
        .inputs
        .iter()
        .map(|input| (word(input), line(input)))
        .unzip();
    format!("Usage: skillrun run {}{words}{lines}", graph.name)
}
