//! Parameters files. Their expressions are evaluated here, since ARM's format holds only values, references
//! to secrets, and expressions over external inputs.

mod host;
mod reads;

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::{Map, json};
use tendon_arm::expression::Expr as Arm;
use tendon_arm::{Json, eval, json::child_pointer};
use tendon_diagnostics::{Diagnostic, Location};

use super::access::secret;
use super::expression::named;
use super::{Lowered, Lowerer};
use crate::emit::Value;
use crate::syntax::{DeclKind, Declaration, Expr};
use crate::unit::{Syntax, Unit};
use host::FileHost;

const EXTERNAL_INPUT: &str = "externalInput";
const DEFINITIONS: &str = "externalInputDefinitions";

/// The key of each distinct `externalInput(...)` call.
type Inputs = IndexMap<Arm, String>;

fn calls(expr: &Arm, function: &str) -> bool {
    expr.any(&mut |inner| matches!(inner, Arm::Call(name, _) if name.starts_with(function)))
}

fn evaluate(value: Value, host: &mut FileHost) -> Lowered<tendon_arm::Value> {
    eval::evaluate(&value.into_json(), host)
}

/// Whether the value can be had now: it holds neither a secret's reference nor an external input.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Secret(_) => false,
        Value::If(parts) => parts.iter().all(is_plain),
        _ => {
            let mut plain = true;
            value.for_each_expr(0, &mut |expr, _| {
                plain &= !expr.is_some_and(|expr| calls(expr, EXTERNAL_INPUT))
            });
            plain
        }
    }
}

/// Evaluates those parts of a value that can be evaluated.
fn simplify(value: Value, host: &mut FileHost) -> Lowered<Value> {
    match value {
        Value::Secret(reference) => Ok(Value::Secret(Box::new(simplify_members(*reference, host)?))),
        Value::If(parts) if is_plain(&parts[0]) => {
            let [condition, then, otherwise] = *parts;
            simplify(if evaluate(condition, host)?.as_bool() == Some(true) { then } else { otherwise }, host)
        }
        value if is_plain(&value) => Ok(Value::from(&evaluate(value, host)?.expose())),
        value => {
            let mut expr = value.into_expr();
            simplify_parts(&mut expr, host).map(|()| expr.into())
        }
    }
}

/// Like [`simplify`], but objects stay objects, as those of a secret's reference must.
fn simplify_members(value: Value, host: &mut FileHost) -> Lowered<Value> {
    let Value::Object(members) = value else { return simplify(value, host) };
    let members = members.into_iter().map(|(key, value)| Ok((key, simplify_members(value, host)?)));
    members.collect::<Lowered<_>>().map(Value::Object)
}

fn simplify_parts(expr: &mut Arm, host: &mut FileHost) -> Lowered<()> {
    if let Some([first, _]) = expr.as_call("coalesce")
        && let Ok(known) = evaluate(first.clone().into(), host)
        && !known.is_null()
    {
        *expr = Value::from(&known.expose()).into_expr();
        return Ok(());
    }
    // In `externalInput('x') ?? fail('…')`, only the deployment can tell whether `fail` is reached.
    let is_open =
        calls(expr, EXTERNAL_INPUT) || ["lambda", "fail"].iter().any(|it| expr.as_call(it).is_some());
    match (!is_open).then(|| evaluate(expr.clone().into(), host)) {
        Some(Ok(known)) => *expr = Value::from(&known.expose()).into_expr(),
        // A part that needs the variable of a lambda around it fails, and stays as it is.
        Some(Err(error)) if !calls(expr, "lambdaVariables") => return Err(error),
        _ => expr.children_mut().try_for_each(|child| simplify_parts(child, host))?,
    }
    Ok(())
}

fn with_input_keys(value: Value, inputs: &Inputs) -> Value {
    match value {
        Value::Object(members) => Value::Object(
            members.into_iter().map(|(key, value)| (key, with_input_keys(value, inputs))).collect(),
        ),
        other => {
            let mut expr = other.into_expr();
            use_input_keys(&mut expr, inputs);
            expr.into()
        }
    }
}

fn use_input_keys(expr: &mut Arm, inputs: &Inputs) {
    match inputs.get(expr) {
        Some(key) => *expr = named("externalInputs", key),
        None => expr.children_mut().for_each(|child| use_input_keys(child, inputs)),
    }
}

fn written_value(declaration: &Declaration) -> Option<&Expr> {
    match &declaration.kind {
        DeclKind::Var { value, .. } | DeclKind::Assignment(value) => Some(value),
        _ => None,
    }
}

fn is_assignment(declaration: &&Declaration) -> bool {
    matches!(declaration.kind, DeclKind::Assignment(_))
}

impl<'a> Lowerer<'a> {
    pub(super) fn parameters_file(mut self) -> Result<Unit, Vec<Diagnostic>> {
        let mut host = FileHost::new(self.imports.sections(), Arc::clone(&self.context.options.environment));
        for (number, (&node, value)) in self.model.loaded.iter().enumerate() {
            self.load_variables.insert(node, number);
            host.known.insert(format!("$fxv#{number}"), value.into());
        }
        self.evaluate_all(&mut host)?;
        let json = self.document(&mut host).map_err(|error| vec![error])?;
        let assignments = self.program.declarations.iter().filter(is_assignment);
        let places =
            assignments.map(|each| (each.id, child_pointer("/parameters", &each.name.text))).collect();
        let syntax =
            Syntax { program: Arc::clone(self.context.program), places, origins: HashMap::default() };
        Ok(Unit::new(json, self.model.file, self.context.path, Vec::new(), Some(syntax)))
    }

    /// Leaves each value in the host if it is plain, else among those that are written out where used.
    fn evaluate_all(&mut self, host: &mut FileHost) -> Result<(), Vec<Diagnostic>> {
        let (mut errors, mut failed) = (Vec::new(), Vec::new());
        for declaration in self.model.bindings.order().iter().map(|&id| &self.program[id]) {
            let (Some(written), name) = (written_value(declaration), declaration.name.text.as_str()) else {
                continue;
            };
            if let Some(value) = self.model.overrides.get(name).filter(|_| is_assignment(&declaration)) {
                self.keep(declaration, value.into(), host);
                continue;
            }
            let Err(mut error) = self.evaluate_one(declaration, written, host) else { continue };
            let mut follows_from_another = false;
            written.walk(&mut |expr| {
                follows_from_another |= self.model.symbol(expr).is_some_and(|it| failed.contains(&it))
            });
            failed.push(crate::bind::Symbol::Declared(declaration.id));
            if !follows_from_another {
                error.message = format!("`{name}` cannot be evaluated: {}", error.message);
                error.code.get_or_insert_with(|| "BCP338".into());
                errors.push(error.at(Location::new(self.model.file, written.span)));
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    fn evaluate_one(
        &mut self,
        declaration: &Declaration,
        written: &'a Expr,
        host: &mut FileHost,
    ) -> Lowered<()> {
        let mut value = self.whole_value(written, is_assignment(&declaration))?;
        if !is_plain(&value) {
            value = simplify(value, host)?;
        }
        if is_plain(&value) {
            let known = evaluate(value, host)?;
            self.keep(declaration, known, host);
        } else {
            self.inlined.insert(declaration.id, value);
        }
        Ok(())
    }

    fn keep(&mut self, declaration: &Declaration, known: tendon_arm::Value, host: &mut FileHost) {
        // Its uses must see that it is `null`, to refuse it.
        if known.is_null() && is_assignment(&declaration) {
            self.inlined.insert(declaration.id, Value::Null);
        }
        host.known.insert(declaration.name.text.to_string(), known);
    }

    fn document(&mut self, host: &mut FileHost) -> Lowered<Json> {
        let mut definitions = self.inherited_inputs();
        let inputs = self.inputs(host, &mut definitions)?;
        let mut parameters = Map::new();
        for declaration in self.program.declarations.iter().filter(is_assignment) {
            let name = declaration.name.text.as_str();
            let entry = match self.inlined.remove(&declaration.id) {
                Some(Value::Secret(reference)) => {
                    json!({ "reference": with_input_keys(*reference, &inputs).into_json() })
                }
                None | Some(Value::Null) => {
                    json!({ "value": host.known.get(name).map(tendon_arm::Value::expose) })
                }
                Some(value) => {
                    json!({ "expression": with_input_keys(value.into_expr().into(), &inputs).into_json() })
                }
            };
            parameters.insert(name.to_owned(), entry);
        }
        for (name, entry) in self.model.inherited().into_iter().flatten() {
            parameters.entry(name).or_insert_with(|| entry.clone());
        }
        parameters.extend(
            self.model.overrides.iter().map(|(name, value)| (name.clone(), json!({ "value": value }))),
        );
        let mut document = json!({
            "$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentParameters.json#",
            "contentVersion": "1.0.0.0",
            "parameters": parameters,
        });
        if !definitions.is_empty() {
            definitions.sort_keys();
            document[DEFINITIONS] = definitions.into();
        }
        Ok(document)
    }

    fn inherited_inputs(&self) -> Map<String, Json> {
        let links = self.model.links.iter();
        let extended = links
            .filter(|(id, _)| matches!(self.program[**id].kind, DeclKind::Extends(_)))
            .map(|(_, linked)| linked);
        extended
            .filter_map(|linked| linked.unit.json[DEFINITIONS].as_object())
            .flatten()
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect()
    }

    /// Numbers the external inputs as Bicep does: those in parameters first, then those in variables.
    fn inputs(&mut self, host: &mut FileHost, definitions: &mut Map<String, Json>) -> Lowered<Inputs> {
        let (assignments, others): (Vec<_>, Vec<_>) =
            self.program.declarations.iter().partition(is_assignment);
        let mut found = Vec::new();
        for written in assignments.into_iter().chain(others).filter_map(written_value) {
            written.walk(&mut |expr| {
                found.extend(self.model.built_in_call(expr).filter(|(name, _)| *name == EXTERNAL_INPUT))
            });
        }
        let mut inputs = Inputs::new();
        for (_, args) in found {
            let args = args
                .iter()
                .map(|arg| Ok(evaluate(self.value(arg)?, host)?.expose()))
                .collect::<Lowered<Vec<_>>>()?;
            let kind = args.first().and_then(Json::as_str).unwrap_or_default();
            let key =
                format!("{}_{}", kind.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), definitions.len());
            inputs
                .entry(Arm::call(EXTERNAL_INPUT, args.iter().map(|arg| Value::from(arg).into_expr())))
                .or_insert_with(|| {
                    definitions.insert(key.clone(), ["kind", "config"].into_iter().zip(args).collect());
                    key
                });
        }
        Ok(inputs)
    }

    /// `getSecret(subscription, group, vault, secret, version)`
    pub(super) fn secret_by_names(&mut self, call: &Expr, args: &'a [Expr]) -> Lowered<Value> {
        let mut args = self.exprs(args)?;
        if args.len() < 4 {
            return Err(self.unexpected(call.span, "this call"));
        }
        let names = args.split_off(3);
        if args.iter().any(|arg| calls(arg, EXTERNAL_INPUT)) {
            args.splice(2..2, ["Microsoft.KeyVault", "vaults"].map(Arm::string));
            return Ok(secret(Arm::call("resourceId", args), names));
        }
        let vault = "/subscriptions/{0}/resourceGroups/{1}/providers/Microsoft.KeyVault/vaults/{2}";
        Ok(secret(super::expression::format(vault, args), names))
    }
}
