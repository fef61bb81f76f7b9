//! From a type's parse tree to a [`Type`].

use indexmap::IndexMap;

use super::{
    Declaration, Name,
    parser::{Node, Parsed, Reader, Rule, children},
};
use crate::{Code, Type, limits, nearest};

/// The types that `type` statements have named so far.
pub(crate) type NamedTypes = IndexMap<String, Type>;

pub(crate) const TYPES: [(&str, Type); 8] = [
    ("string", Type::String),
    ("int", Type::Int),
    ("number", Type::Number),
    ("bool", Type::Bool),
    ("path", Type::Path),
    ("duration", Type::Duration),
    ("json", Type::Json),
    ("command", Type::Command),
];

impl<'a> Reader<'a> {
    pub fn declaration(
        &self,
        nodes: &mut impl Iterator<Item = Node<'a>>,
        doc: Option<String>,
        is_param: bool,
    ) -> Parsed<Declaration> {
        let name = self.fixed_text(&self.next(nodes)?)?;
        let ty = self.type_of(self.next(nodes)?, is_param)?;
        Ok(Declaration {
            name,
            ty,
            value: self.terms(nodes)?.pop(),
            doc,
        })
    }

    /// `type Name = TYPE`
    pub fn type_definition(
        &self,
        nodes: &mut impl Iterator<Item = Node<'a>>,
        doc: Option<String>,
    ) -> Parsed<Declaration> {
        let named = self.declaration(nodes, doc, false)?;
        let Name { text, span } = &named.name;
        if self.types.contains_key(text) || TYPES.iter().any(|(known, _)| known == text) {
            return Err(self.error(
                Code::Duplicate,
                *span,
                format!("there is a type `{text}` already"),
            ));
        }
        if named.ty.to_string().len() > limits::TYPE_LENGTH {
            return Err(self.error(
                Code::TooLarge,
                *span,
                "this type is too large with its names written out",
            ));
        }
        Ok(named)
    }

    pub fn type_of(&self, node: Node<'a>, is_param: bool) -> Parsed<Type> {
        let nodes = &mut children(node);
        let base = self.next(nodes)?;
        let ty = match base.as_rule() {
            Rule::type_ => self.type_of(base, is_param)?,
            Rule::list_type => self.type_of(self.next(&mut children(base))?, false)?.list(),
            Rule::choices => Type::OneOf(
                children(base)
                    .map(|node| Ok(self.fixed_text(&node)?.text))
                    .collect::<Parsed<_>>()?,
            ),
            Rule::record_type => {
                let mut fields = indexmap::IndexMap::new();
                for field in children(base) {
                    let Declaration { name, ty, .. } =
                        self.declaration(&mut children(field), None, false)?;
                    if fields.insert(name.text.clone(), ty).is_some() {
                        return Err(self.error(
                            Code::Duplicate,
                            name.span,
                            format!("the field `{}` is given twice", name.text),
                        ));
                    }
                }
                Type::Record(fields.into_iter().collect())
            }
            _ => self.named_type(&self.name(&base), is_param)?,
        };
        Ok(if nodes.next().is_some() {
            ty.optional()
        } else {
            ty
        })
    }

    fn named_type(&self, name: &Name, is_param: bool) -> Parsed<Type> {
        match TYPES.into_iter().find(|(known, _)| *known == name.text) {
            Some((_, Type::Command)) if !is_param => Err(self
                .error(
                    Code::WrongType,
                    name.span,
                    "only a parameter of a `def` can be a command",
                )
                .with_hint("keep the command's `.stdout` as a `string`")),
            Some((_, ty)) => Ok(ty),
            None if let Some(ty) = self.types.get(&name.text) => Ok(ty.clone()),
            None => {
                let names = TYPES.map(|(known, _)| known);
                let own = self.types.keys().map(String::as_str);
                let meant = names
                    .into_iter()
                    .find(|known| known.get(..3) == name.text.get(..3))
                    .or(nearest(&name.text, own.chain(names)));
                let hint = meant.map_or_else(
                    || "the types are string, int, number, bool, path, duration, json, [T], {name: T}, \"a\" | \"b\", T? and those that a `type` statement above names".to_owned(),
                    |meant| format!("did you mean `{meant}`?"),
                );
                Err(self
                    .error(
                        Code::UnknownName,
                        name.span,
                        format!("`{}` is not a type", name.text),
                    )
                    .with_hint(hint))
            }
        }
    }
}
