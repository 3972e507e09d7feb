//! Chains of `.name` and `[index]`, and what they and method calls mean on a resource or module.

use std::collections::VecDeque;

use tendon_arm::expression::Expr as Arm;
use tendon_arm::{Json, json};

use super::expression::named;
use super::identity::DEPLOYMENT_VERSION;
use super::module_values::{Key, OutputStep};
use super::{Instance, Lowered, Lowerer, schema};
use crate::bind::Symbol;
use crate::emit::Value;
use crate::syntax::{BinaryOp, DeclKind, Expr, ExprKind, Ident};

#[derive(Clone)]
struct Step<'a> {
    key: Arm,
    /// What stands between brackets.
    index: Option<&'a Expr>,
    safe: bool,
    from_end: bool,
    /// Parentheses stand before this step, so an earlier `?` does not cover it.
    detached: bool,
}

type Steps<'a> = VecDeque<Step<'a>>;

fn apply(mut value: Arm, steps: Steps) -> Arm {
    let mut covered = false;
    for Step { key, safe, from_end, detached, .. } in steps {
        covered &= !detached;
        value = match value {
            base if safe => Arm::call(if from_end { "tryIndexFromEnd" } else { "tryGet" }, [base, key]),
            Arm::Call(function, mut path) if covered => {
                let counted_back =
                    |key: Arm| Value::object([("value", key.into()), ("fromEnd", Value::Bool(true))]);
                path.push(if from_end { counted_back(key).into_expr() } else { key });
                Arm::Call(function, path)
            }
            base if from_end => Arm::call("indexFromEnd", [base, key]),
            base => base.index(key),
        };
        covered |= safe;
    }
    value
}

fn is_parenthesized(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::NonNull(inner) => is_parenthesized(inner),
        kind => matches!(kind, ExprKind::Paren(_)),
    }
}

/// An output's value stands under `value`, beside its type.
fn add_value_step(steps: &mut Steps, output_at: usize) {
    if let Some(&Step { safe, .. }) = steps.get(output_at) {
        steps.insert(
            output_at + 1,
            Step { key: Arm::string("value"), index: None, safe, from_end: false, detached: false },
        );
    }
}

fn first_name<'s>(steps: &'s Steps) -> Option<&'s str> {
    steps.front().and_then(|step| step.key.as_str())
}

pub fn secret(vault: Arm, names: Vec<Arm>) -> Value {
    let names = ["secretName", "secretVersion"].into_iter().zip(names.into_iter().map(Value::from));
    let vault = ("keyVault", Value::object([("id", vault.into())]));
    Value::Secret(Box::new(Value::object(std::iter::once(vault).chain(names))))
}

impl<'a> Lowerer<'a> {
    pub(super) fn access(&mut self, expr: &'a Expr) -> Lowered<Value> {
        let (mut root, mut steps) = (expr, Steps::new());
        loop {
            if let Some(instance) = self.instance(root)? {
                return self.on_instance(root, &instance, steps).map(Value::from);
            }
            let (base, key, index, safe, from_end) = match &root.unwrapped().kind {
                ExprKind::Property { base, name, safe } => {
                    (base, Arm::string(name.text.as_str()), None, *safe, false)
                }
                ExprKind::Index { base, index, safe, from_end } => {
                    (base, self.expr(index)?, Some(&**index), *safe, *from_end)
                }
                _ if steps.is_empty() => return Err(self.unexpected(expr.span, "this name")),
                _ => break,
            };
            steps.push_front(Step { key, index, safe, from_end, detached: is_parenthesized(base) });
            root = base;
        }
        if self.must_read_each_branch(root, first_name(&steps)) || self.mixes_outputs(root, &steps)? {
            return self.on_choice(root, steps);
        }
        self.on_value(root, steps).map(Value::from)
    }

    fn on_value(&mut self, root: &'a Expr, mut steps: Steps<'a>) -> Lowered<Arm> {
        if let Some(output) = self.output_among(root, &steps)? {
            self.unwrap_output(root, output, &mut steps)?;
        }
        // The rest of `base` may hold external inputs, which would make an expression of a plain value.
        if let (Some(Symbol::Base(_)), Some(name)) = (self.model.symbol(root.unwrapped()), first_name(&steps))
            && let Some(value) = self.inherited_member(name)
        {
            let value = self.copied(root.span, value)?.into_expr();
            steps.pop_front();
            return Ok(apply(value, steps));
        }
        let imported = self.model.symbol(root).zip(first_name(&steps));
        let base = match imported.and_then(|(symbol, name)| self.imports.member(symbol, name)) {
            Some(variable) => {
                steps.pop_front();
                named("variables", variable)
            }
            None => self.expr(root)?,
        };
        Ok(apply(base, steps))
    }

    fn known_key(&self, step: &Step<'a>) -> Key {
        match step.index {
            Some(index) => self.key(index, step.from_end),
            None => step.key.as_str().map_or(Key::Any, |name| Key::Name(name.into())),
        }
    }

    fn output_among(&mut self, root: &'a Expr, steps: &Steps<'a>) -> Lowered<Option<OutputStep>> {
        if !self.has_modules {
            return Ok(None);
        }
        let keys: Vec<Key> = steps.iter().map(|step| self.known_key(step)).collect();
        self.output_step(root, &keys)
    }

    fn unwrap_output(&self, root: &Expr, output: OutputStep, steps: &mut Steps<'a>) -> Lowered<()> {
        let declared = self.declared_output(output.module, &self.known_key(&steps[output.position]));
        if declared.is_some_and(|(template, declared)| schema::is_secure(template, declared)) {
            let message = "a secure output can only be read from a module that is named directly";
            return Err(self.error(root.span, "BCP426", message));
        }
        let kind = declared.and_then(|(_, declared)| json::get(declared, "type")?.as_str());
        let may_have_members = kind.is_none_or(|kind| kind.eq_ignore_ascii_case("object"));
        let is_unwrapped_by_hand = (output.is_untyped || !may_have_members)
            && steps.get(output.position + 1).is_some_and(|next| next.key.as_str() == Some("value"));
        if !is_unwrapped_by_hand {
            add_value_step(steps, output.position);
        }
        Ok(())
    }

    /// `(condition ? module : plain).outputs.name`, where only one side has wrappers around its values.
    fn mixes_outputs(&mut self, expr: &'a Expr, steps: &Steps<'a>) -> Lowered<bool> {
        let (mut sides, mut has_module, mut has_plain) = (vec![expr], false, false);
        while let Some(side) = sides.pop() {
            match self.declared(side) {
                Err(Expr { kind: ExprKind::Ternary { then: a, otherwise: b, .. }, .. })
                | Err(Expr { kind: ExprKind::Binary(BinaryOp::Coalesce, a, b), .. })
                    if self.output_among(side, steps)?.is_some() =>
                {
                    sides.extend([&**a, b]);
                }
                Err(Expr { kind: ExprKind::Null, .. }) => {}
                // A lone side is no choice, and need not be searched.
                _ if side.id == expr.id => {}
                _ if self.output_among(side, steps)?.is_some() => has_module = true,
                _ => has_plain = true,
            }
        }
        Ok(has_module && has_plain)
    }

    /// What `reference()` returns holds neither a resource's identity nor a module's secure outputs.
    fn must_read_each_branch(&self, expr: &'a Expr, property: Option<&str>) -> bool {
        let Err(Expr { kind: ExprKind::Ternary { then, .. }, .. }) = self.declared(expr) else {
            return false;
        };
        self.named_deployable(then).is_some_and(|id| match property {
            Some("outputs") => self.model.template(id).is_some_and(schema::has_secure_output),
            other => matches!(other, Some("id" | "name" | "type" | "apiVersion")),
        })
    }

    /// `(condition ? a : b).id`
    fn on_choice(&mut self, expr: &'a Expr, steps: Steps<'a>) -> Lowered<Value> {
        self.nested(expr.span, |this| match (this.instance(expr)?, this.declared(expr)) {
            (Some(instance), _) => this.on_instance(expr, &instance, steps).map(Value::from),
            (_, Err(Expr { kind: ExprKind::Ternary { condition, then, otherwise }, .. })) => {
                let (condition, then) = (this.expr(condition)?.into(), this.on_choice(then, steps.clone())?);
                Ok(Value::If(Box::new([condition, then, this.on_choice(otherwise, steps)?])))
            }
            (_, Err(Expr { kind: ExprKind::Binary(BinaryOp::Coalesce, first, second), .. }))
                if this.mixes_outputs(expr, &steps)? =>
            {
                let is_null = Arm::call("equals", [this.expr(first)?, Value::Null.into_expr()]).into();
                let second = this.on_choice(second, steps.clone())?;
                Ok(Value::If(Box::new([is_null, second, this.on_choice(first, steps)?])))
            }
            _ => this.on_value(expr, steps).map(Value::from),
        })
    }

    fn on_instance(&mut self, root: &Expr, instance: &Instance, mut steps: Steps<'a>) -> Lowered<Arm> {
        // Which property of a resource is meant decides what is written, so a constant is worked out.
        if let Some(Key::Name(name)) = steps.front().map(|first| self.known_key(first)) {
            steps[0].key = Arm::String(name);
        }
        let declaration = &self.program[instance.id];
        if self.is_collection(instance) {
            let is_azure_resource =
                declaration.as_resource().is_some() && self.extension_of(instance.id).is_none();
            let full = is_azure_resource.then(|| Arm::string("full"));
            return Ok(apply(
                Arm::call("references", [Arm::String(self.symbol(instance.id))].into_iter().chain(full)),
                steps,
            ));
        }
        if self.extension_of(instance.id).is_some() {
            return Ok(apply(Arm::call("reference", [self.handle(instance)?]), steps));
        }
        let is_module = matches!(declaration.kind, DeclKind::Module(_));
        let safe = steps.front().is_some_and(|step| step.safe);
        let known = match first_name(&steps) {
            Some("outputs") if is_module => return self.outputs(root, instance, steps),
            Some("name") => self.own_name(instance)?,
            Some("id") => self.id(instance)?,
            // These are constants, also of a resource whose condition is false.
            Some(key @ ("type" | "apiVersion")) => {
                let (ty, version) = self.resource_type(instance.id);
                let known = Arm::string(if key == "type" { ty } else { version });
                steps.pop_front();
                return Ok(apply(known, steps));
            }
            Some("properties") if !safe => self.reference(root, instance, false)?,
            _ => {
                let whole = self.reference(root, instance, !is_module)?;
                return Ok(apply(self.guarded(instance, whole, safe)?, steps));
            }
        };
        steps.pop_front();
        Ok(apply(self.guarded(instance, known, safe)?, steps))
    }

    fn reference(&mut self, root: &Expr, instance: &Instance, full: bool) -> Lowered<Arm> {
        if self.has_runtime_identity(instance.id) {
            let name = &self.program[instance.id].name.text;
            let message =
                format!("`{name}` cannot be read, because its name is not known when the deployment starts");
            return Err(self
                .error(root.span, "BCP307", message)
                .help("pass the name to a module, and read it there"));
        }
        let mut args = vec![self.handle(instance)?];
        if full || !self.symbolic {
            args.push(Arm::string(self.resource_type(instance.id).1));
        }
        args.extend(full.then(|| Arm::string("full")));
        Ok(Arm::call("reference", args))
    }

    /// With `.?`, a resource whose condition is false reads as null.
    fn guarded(&mut self, instance: &Instance, read: Arm, safe: bool) -> Lowered<Arm> {
        Ok(match safe.then(|| self.condition(instance)).transpose()?.flatten() {
            Some(condition) => Arm::call("if", [condition.into_expr(), read, Value::Null.into_expr()]),
            None => read,
        })
    }

    fn outputs(&mut self, root: &Expr, module: &Instance, mut steps: Steps) -> Lowered<Arm> {
        let safe = steps[0].safe;
        let template = self.model.template(module.id).unwrap_or(&Json::Null);
        let declared = json::get(template, "outputs");
        let secure = match steps.get(1).and_then(|step| step.key.as_str()) {
            Some(name) => declared
                .and_then(|all| json::get(all, name))
                .is_some_and(|output| schema::is_secure(template, output)),
            None => schema::has_secure_output(template),
        };
        if secure {
            let read = Arm::call(
                "listOutputsWithSecureValues",
                [self.handle(module)?, Arm::string(DEPLOYMENT_VERSION)],
            );
            steps.pop_front();
            steps.iter_mut().take(1).for_each(|output| output.safe |= safe);
            return Ok(apply(self.guarded(module, read, safe)?, steps));
        }
        add_value_step(&mut steps, 1);
        let read = self.reference(root, module, false)?;
        Ok(apply(self.guarded(module, read, safe)?, steps))
    }

    /// `resource.getSecret(...)` or `resource.list*(...)`.
    pub(super) fn method(&mut self, base: &'a Expr, name: &Ident, args: &'a [Expr]) -> Lowered<Value> {
        if let Err(Expr { kind: ExprKind::Ternary { condition, then, otherwise }, .. }) = self.declared(base)
        {
            let condition = self.expr(condition)?.into();
            let mut on = |branch: &'a Expr| self.nested(branch.span, |this| this.method(branch, name, args));
            return Ok(Value::If(Box::new([condition, on(then)?, on(otherwise)?])));
        }
        let instance = self.instance(base)?.filter(|instance| !self.is_collection(instance));
        let instance =
            instance.ok_or_else(|| self.unexpected(name.span, "a call on anything but a resource"))?;
        let mut args = self.exprs(args)?;
        if name.text == "getSecret" {
            return Ok(secret(self.id(&instance)?, args));
        }
        if args.is_empty() {
            args.push(Arm::string(self.resource_type(instance.id).1));
        }
        args.insert(0, self.handle(&instance)?);
        Ok(Arm::call(name.text.as_str(), args).into())
    }
}
