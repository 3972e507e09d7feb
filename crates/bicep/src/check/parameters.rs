//! Checks a parameters file against the template that it is `using`.

use foldhash::HashSet;

use super::Checker;
use super::explain::{coded, listed, worded};
use super::types::{Interface, Problem, Type, mismatches};
use crate::syntax::{DeclKind, Declaration, Expr};

impl<'a> Checker<'a> {
    fn using(&self) -> Option<(&'a Declaration, &dyn Interface)> {
        let using = self.program.declarations.iter().find(|it| matches!(it.kind, DeclKind::Using(_)))?;
        Some((using, &**self.interfaces.get(&using.id)?))
    }

    pub(super) fn assignment(&mut self, declaration: &Declaration, value: &Expr) -> Type {
        let name = &declaration.name;
        let is_replaced = self.model.overrides.contains_key(name.text.as_str());
        let Some((_, template)) = self.using().filter(|_| !name.text.is_empty()) else {
            return self.infer(value);
        };
        match template.parameter(&name.text) {
            Some(_) if is_replaced => {
                self.infer(value);
                return Type::Any;
            }
            Some(expected) => self.expect(value, &expected, name.span),
            None => {
                let diagnostic = coded("BCP259", format!("the template has no parameter `{}`", name.text));
                let diagnostic = diagnostic.suggest(&name.text, template.parameters(&|_| false).names());
                self.report.add(name.span, diagnostic);
                self.infer(value);
            }
        }
        self.type_of(value.id).clone()
    }

    /// The extended file is `using none`, so its values first meet a template here.
    pub(super) fn check_inherited(&mut self) {
        let declarations = &self.program.declarations;
        let extends = declarations.iter().find(|it| matches!(it.kind, DeclKind::Extends(_)));
        let (Some((_, template)), Some(path)) = (self.using(), extends.and_then(Declaration::path)) else {
            return;
        };
        let own = declarations.iter().filter(|it| matches!(it.kind, DeclKind::Assignment(_)));
        let replaced: HashSet<_> = own
            .map(|it| it.name.text.as_str())
            .chain(self.model.overrides.keys().map(String::as_str))
            .collect();
        let mut found = Vec::new();
        for (name, entry) in self.model.inherited().into_iter().flatten() {
            let (Some(value), Some(expected)) = (entry.get("value"), template.parameter(name)) else {
                continue;
            };
            if replaced.contains(name.as_str()) {
                continue;
            }
            for mismatch in mismatches(&Type::of_json(value, false), &expected) {
                let mut diagnostic = worded(&mismatch);
                // The value is not quoted, since it may have come from the environment.
                let detail = match &mismatch.problem {
                    Problem::Wrong { expected, .. } => format!("expected `{expected}`"),
                    _ => diagnostic.message.clone(),
                };
                diagnostic.message = format!("the inherited `{name}` does not fit the template: {detail}");
                found.push(diagnostic);
            }
        }
        found.into_iter().for_each(|diagnostic| self.report.add(path.span, diagnostic));
    }

    pub(super) fn require_parameters(&mut self) {
        let Some((using, template)) = self.using() else { return };
        let declarations = &self.program.declarations;
        let is_unread =
            |it: &Declaration| matches!(it.kind, DeclKind::Extends(_)) && self.model.inherited().is_none();
        if declarations.iter().any(is_unread) {
            return;
        }
        let own = declarations
            .iter()
            .filter(|it| matches!(it.kind, DeclKind::Assignment(_)))
            .map(|it| it.name.text.as_str());
        let others = self
            .model
            .inherited()
            .into_iter()
            .chain([self.model.overrides])
            .flat_map(|it| it.keys().map(String::as_str));
        let assigned: HashSet<_> = own.chain(others).map(|name| name.to_lowercase()).collect();
        let parameters = template.parameters(&|_| false);
        let required = parameters.properties().iter().filter(|it| it.required).map(|it| &*it.name);
        let missing: Vec<_> = required.filter(|name| !assigned.contains(&name.to_lowercase())).collect();
        if !missing.is_empty() {
            let span = using.path().map_or(using.span, |path| path.span);
            self.report.error(
                span,
                "BCP258",
                format!("the template needs a value for {}", listed(missing.clone())),
            );
            self.report.unassigned = missing.into_iter().map(str::to_owned).collect();
        }
    }
}
