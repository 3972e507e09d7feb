//! Follows modules through objects, arrays, choices and lambdas, as in `tiers.web.outputs.url`.
//!
//! Azure gives each output as `{type, value}`, so lowering has to know which step of a chain picks one. The
//! search starts at the chain's root with the steps still to take, and goes into the parts that they select.

use foldhash::HashMap;
use tendon_arm::{Json, json};

use super::{Lowered, Lowerer, schema};
use crate::bind::Symbol;
use crate::constant::constant;
use crate::model::Model;
use crate::syntax::{BinaryOp, DeclId, DeclKind, Expr, ExprKind, Member, NodeId};

#[derive(Clone, PartialEq)]
pub enum Key {
    Name(String),
    Position(i64),
    /// Any item or member.
    Any,
}

/// The step of a chain that picks one output of `module`.
#[derive(Clone, Copy)]
pub struct OutputStep {
    pub position: usize,
    pub module: DeclId,
    /// Bicep does not see a module here, so files that were written for it add `.value` themselves.
    pub is_untyped: bool,
}

/// What the variable of a loop or lambda stands for.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Item(&'a Expr),
    /// The result so far, in `reduce`.
    Result {
        initial: &'a Expr,
        body: &'a Expr,
    },
}

pub fn sources<'a>(model: &Model<'a>) -> HashMap<NodeId, Source<'a>> {
    let mut sources = HashMap::default();
    for declaration in &model.program.declarations {
        if let Some(header) = declaration.body().and_then(|body| body.header.as_ref()) {
            sources.insert(header.item.id, Source::Item(&header.source));
        }
        for value in declaration.expressions() {
            value.walk(&mut |expr| {
                if let ExprKind::For { header, .. } = &expr.kind {
                    sources.insert(header.item.id, Source::Item(&header.source));
                }
                let Some((function, [list, rest @ ..])) = model.built_in_call(expr) else { return };
                for arg in rest {
                    let ExprKind::Lambda { params, body } = &arg.unwrapped().kind else { continue };
                    let meanings = match function {
                        "reduce" => vec![Source::Result { initial: &rest[0], body }, Source::Item(list)],
                        "sort" => vec![Source::Item(list); 2],
                        _ => vec![Source::Item(list)],
                    };
                    sources.extend(params.iter().map(|param| param.id).zip(meanings));
                }
            });
        }
    }
    sources
}

/// The steps still to take from a value.
#[derive(Clone, Default)]
struct Path {
    /// The next one is last. Those of the chain that is being lowered have their position in it.
    steps: Vec<(Key, Option<usize>)>,
    is_untyped: bool,
    /// The `reduce` calls that the search is inside, by their first parameter.
    reducing: Vec<NodeId>,
}

impl Path {
    fn after(mut self, key: Key) -> Self {
        self.steps.push((key, None));
        self
    }

    fn next(&self) -> Option<&Key> {
        self.steps.last().map(|(key, _)| key)
    }

    fn rest(mut self) -> Self {
        self.steps.pop();
        self
    }

    /// For a function that moves items about.
    fn at_any_position(self) -> Self {
        if matches!(self.next(), Some(Key::Position(_))) { self.rest().after(Key::Any) } else { self }
    }

    fn untyped(self) -> Self {
        Self { is_untyped: true, ..self }
    }
}

/// The values that an expression takes its value from, each with the steps to take from it.
type Leads<'a> = Vec<(&'a Expr, Path)>;

impl<'a> Lowerer<'a> {
    /// Which of the steps with these `keys` from `root` may pick a module's output.
    pub(super) fn output_step(&mut self, root: &'a Expr, keys: &[Key]) -> Lowered<Option<OutputStep>> {
        let steps = keys.iter().enumerate().rev().map(|(at, key)| (key.clone(), Some(at))).collect();
        let mut open = vec![(root, Path { steps, ..Path::default() })];
        while let Some((expr, path)) = open.pop() {
            // Choices inside lambdas multiply, so the search counts against the budget.
            self.nested(expr.span, |_| Ok(()))?;
            if path.steps.is_empty() {
                continue;
            }
            let expr = expr.unwrapped();
            match self.model.symbol(expr) {
                Some(Symbol::Declared(id)) if matches!(self.program[id].kind, DeclKind::Module(_)) => {
                    if let Some(found) = self.output_step_of(id, path) {
                        return Ok(Some(found));
                    }
                }
                _ => open.extend(self.leads(expr, path).into_iter().rev()),
            }
        }
        Ok(None)
    }

    fn output_step_of(&self, module: DeclId, mut path: Path) -> Option<OutputStep> {
        if self.program[module].body()?.header.is_some() {
            path = path.rest();
        }
        // A step that belongs to another chain gets its `.value` when that one is lowered.
        let [.., (_, Some(position)), (Key::Name(property), own)] = path.steps.as_slice() else {
            return None;
        };
        // As in `var all = web.outputs`. With a secure output among them, these have no wrappers.
        let is_held = own.is_none();
        if property != "outputs"
            || is_held && self.model.template(module).is_some_and(schema::has_secure_output)
        {
            return None;
        }
        Some(OutputStep { position: *position, module, is_untyped: path.is_untyped || is_held })
    }

    fn leads(&self, expr: &'a Expr, mut path: Path) -> Leads<'a> {
        match &expr.kind {
            ExprKind::Name(_) => match self.model.symbol(expr) {
                // A variable that holds a module reads it, and so is written out where it is used.
                Some(Symbol::Declared(id)) if self.inlined.contains_key(&id) => {
                    self.program[id].expressions().map(|value| (value, path.clone())).collect()
                }
                Some(Symbol::Local(local)) => match self.local_sources.get(&local) {
                    Some(Source::Item(list)) => vec![(*list, path.after(Key::Any))],
                    Some(Source::Result { initial, body }) if !path.reducing.contains(&local) => {
                        path.reducing.push(local);
                        vec![(*initial, path.clone()), (*body, path)]
                    }
                    Some(Source::Result { .. }) | None => Vec::new(),
                },
                _ => Vec::new(),
            },
            ExprKind::Property { base, name, .. } => {
                vec![(base, path.after(Key::Name(name.text.to_string())))]
            }
            ExprKind::Index { base, index, from_end, .. } => {
                vec![(base, path.after(self.key(index, *from_end)))]
            }
            ExprKind::Ternary { then: a, otherwise: b, .. } | ExprKind::Binary(BinaryOp::Coalesce, a, b) => {
                vec![(a, path.clone()), (b, path)]
            }
            ExprKind::For { body, .. } => vec![(body, path.rest())],
            ExprKind::Array(items) => item_leads(items, path),
            ExprKind::Object(members) => member_leads(members, path),
            _ => self
                .model
                .built_in_call(expr)
                .map(|(name, args)| call_leads(name, args, path))
                .unwrap_or_default(),
        }
    }

    /// A position from the end is negative.
    pub(super) fn key(&self, index: &Expr, from_end: bool) -> Key {
        match constant(self.model, index) {
            Some(Json::String(name)) => Key::Name(name),
            Some(number) if let Some(at) = number.as_i64() => {
                Key::Position(if from_end { at.saturating_neg() } else { at })
            }
            _ => Key::Any,
        }
    }

    /// The declaration of the output that `key` names.
    pub(super) fn declared_output(&self, module: DeclId, key: &Key) -> Option<(&'a Json, &'a Json)> {
        let (Key::Name(name), Some(template)) = (key, self.model.template(module)) else { return None };
        Some((template, json::get(json::get(template, "outputs")?, name)?))
    }
}

fn item_leads(items: &[Expr], path: Path) -> Leads<'_> {
    let has_spread = items.iter().any(|item| matches!(item.kind, ExprKind::Spread(_)));
    if let (Some(&Key::Position(at)), false) = (path.next(), has_spread) {
        let at = if at < 0 { at + items.len() as i64 } else { at };
        let item = usize::try_from(at).ok().and_then(|at| items.get(at));
        return Vec::from_iter(item.map(|item| (item, path.rest())));
    }
    let lead = |item| match item {
        &Expr { kind: ExprKind::Spread(ref list), .. } => (&**list, path.clone().at_any_position()),
        _ => (item, path.clone().rest()),
    };
    items.iter().map(lead).collect()
}

fn member_leads(members: &[Member], path: Path) -> Leads<'_> {
    let mut leads = Vec::new();
    // The last member of a name wins.
    for member in members.iter().rev() {
        match (member, path.next()) {
            (Member::Spread(object), _) => leads.push((object, path.clone())),
            (Member::Property { key, value }, Some(Key::Name(wanted))) if let Some(name) = key.as_str() => {
                if tendon_arm::same_name(name, wanted) {
                    leads.push((value, path.rest()));
                    break;
                }
            }
            // Bicep knows nothing of a member that a computed key picks.
            (Member::Property { value, .. }, _)
                if path.steps.last().is_some_and(|(_, own)| own.is_some()) =>
            {
                leads.push((value, path.clone().rest().untyped()));
            }
            (Member::Property { value, .. }, _) => leads.push((value, path.clone().rest())),
            (Member::Resource(_), _) => {}
        }
    }
    leads
}

fn call_leads<'a>(function: &str, args: &'a [Expr], path: Path) -> Leads<'a> {
    let body = |lambda: &'a Expr| match &lambda.unwrapped().kind {
        ExprKind::Lambda { body, .. } => body,
        _ => lambda,
    };
    let is_member = matches!(path.next(), Some(Key::Name(_)));
    let lead = match (function, args) {
        ("concat" | "union" | "intersection", _) => {
            let path = if is_member { path.untyped() } else { path.at_any_position() };
            return args.iter().map(|arg| (arg, path.clone())).collect();
        }
        ("reduce", [_, initial, step]) => return vec![(initial, path.clone()), (body(step), path)],
        ("filter" | "sort" | "skip" | "take" | "distinct" | "array", [list, ..]) => {
            (list, path.at_any_position())
        }
        ("first", [list]) => (list, path.after(Key::Position(0))),
        ("last", [list]) => (list, path.after(Key::Position(-1))),
        ("flatten", [lists]) => (lists, path.at_any_position().after(Key::Any)),
        ("shallowMerge", [objects]) => (objects, path.after(Key::Any).untyped()),
        ("map" | "mapValues", [_, make]) | ("toObject", [_, _, make]) => (body(make), path.rest()),
        ("toObject", [list, _]) => (list, path.rest().after(Key::Any)),
        ("groupBy", [list, _]) => (list, path.rest().at_any_position()),
        ("groupBy", [_, _, make]) => (body(make), path.rest().rest()),
        ("items", [object]) => {
            let pair = path.rest();
            if pair.next() != Some(&Key::Name("value".into())) {
                return Vec::new();
            }
            (object, pair.rest().after(Key::Any).untyped())
        }
        _ => return Vec::new(),
    };
    vec![lead]
}
