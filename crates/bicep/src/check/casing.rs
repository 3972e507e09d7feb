//! Finds names that Bicep tells apart and a template, which ignores case, does not.

use foldhash::HashMap;

use super::Checker;
use super::types::Export;
use crate::syntax::{DeclKind, Declaration, Ident};

/// The parts of a template that each have names of their own.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Parameters,
    Variables,
    Outputs,
    Types,
    Functions,
}

impl<'a> Checker<'a> {
    pub(super) fn refuse_case_clashes(&mut self) {
        use Section::*;
        let names: Vec<_> =
            self.program.declarations.iter().flat_map(|it| self.names_in_template(it)).collect();
        for section in [Parameters, Variables, Outputs, Types, Functions] {
            self.refuse_clashes_among(names.iter().filter(|(it, _)| *it == section).map(|&(_, name)| name));
        }
    }

    /// Names that are equal outright have been reported as such.
    pub(super) fn refuse_clashes_among<'n>(&mut self, names: impl Iterator<Item = &'n Ident>) {
        let mut seen = HashMap::default();
        for name in names {
            let first = *seen.entry(name.text.to_lowercase()).or_insert(&name.text);
            if *first != name.text {
                let message =
                    format!("`{}` and `{first}` are one name to Azure, which ignores case", name.text);
                self.report.error(name.span, "BCP353", message);
            }
        }
    }

    fn names_in_template(&self, declaration: &'a Declaration) -> Vec<(Section, &'a Ident)> {
        let section = match &declaration.kind {
            DeclKind::Param { .. } => Section::Parameters,
            DeclKind::Var { .. } => Section::Variables,
            DeclKind::Output { .. } => Section::Outputs,
            DeclKind::Type(_) => Section::Types,
            DeclKind::Func(_) => Section::Functions,
            DeclKind::Import(import) => {
                let section = |original: &Ident| {
                    Some(match self.interfaces.get(&declaration.id)?.export(&original.text)? {
                        Export::Type(_) => Section::Types,
                        Export::Variable(_) => Section::Variables,
                        Export::Function(_) => Section::Functions,
                    })
                };
                return import
                    .items
                    .iter()
                    .filter_map(|it| Some((section(&it.original)?, &it.name)))
                    .collect();
            }
            _ => return Vec::new(),
        };
        vec![(section, &declaration.name)]
    }
}
