//! What has drifted, and what a patch made of it.

use indexmap::IndexMap;
use serde_json::json;
use tendon_arm::{Json, ResourceId};
use tendon_plan::{Deviation, DeviationKind, Drift, Unseen};
use tendon_report::{FORMAT, diffs_json, impact_json};

use super::sheet::{self, Entry, Sheet, placed, quoted};
use super::{Format, Look, count};
use crate::patch::{Patch, Untraced};

/// So many resources are named for one reason not to have checked them.
const MOST_NAMED: usize = 3;

pub struct DriftReport {
    /// The stack's name in its project.
    pub name: String,
    pub drift: Drift,
    pub patches: Vec<Patch>,
}

impl Look {
    pub fn drift(&self, reports: &[DriftReport]) -> String {
        if self.flags.format == Format::Json {
            return self.documents(reports.iter().map(DriftReport::json).collect());
        }
        let sheets: Vec<Sheet<'_>> = reports.iter().map(|it| it.sheet(self)).collect();
        sheet::draw(&sheets, &self.flags)
    }

    /// One document for each stack: alone, or in a project's list.
    fn documents(&self, mut all: Vec<Json>) -> String {
        let whole = match &self.shape {
            super::Shape::List { environment } => {
                json!({"format": FORMAT, "environment": environment, "stacks": all})
            }
            super::Shape::One | super::Shape::Share => all.remove(0),
        };
        format!("{whole:#}")
    }
}

fn mark(kind: DeviationKind) -> (char, &'static str) {
    match kind {
        DeviationKind::Changed => ('~', "changed"),
        DeviationKind::Deleted => ('-', "deleted"),
        DeviationKind::Added => ('+', "added"),
    }
}

/// What was not checked, and Azure's answer.
fn unseen(why: &Unseen) -> (&'static str, Option<&str>) {
    match why {
        Unseen::Unreadable(answer) => ("It cannot be read.", Some(answer)),
        Unseen::NoBody => ("No finished write of it is on record, so only its presence is checked.", None),
        Unseen::NoDefaults => ("Undeclared values are not checked until tendon has written it once.", None),
        Unseen::OpenSwap => {
            ("A run stopped while swapping it, so it may be missing until the next apply.", None)
        }
        Unseen::Contents(answer) => ("Not all that others have made in it can be listed.", Some(answer)),
        Unseen::ActivityLog(answer) => {
            ("Its activity log cannot be read, so authors may be missing.", Some(answer))
        }
    }
}

fn untraced(why: &Untraced) -> String {
    match why {
        Untraced::Secret => "It is a secret.".to_owned(),
        Untraced::Undeclared => "The template does not declare it.".to_owned(),
        Untraced::NoPlainValue => "Only a text, number or boolean that has changed is patched.".to_owned(),
        Untraced::NoLiteral => "No one literal in your own files gives it.".to_owned(),
        Untraced::AlreadyDeclared => "The template has this value already.".to_owned(),
        Untraced::Shared(at) => format!("The literal at {} gives other values too.", quoted(at)),
        Untraced::SharedFile(file) => format!("Another stack or environment uses {} too.", quoted(file)),
        Untraced::Uncommitted(file) => {
            format!("{} is not committed as it is, or git cannot tell.", quoted(file))
        }
    }
}

impl DriftReport {
    fn json(&self) -> Json {
        let Drift { stack, checked, deviations, impact, unseen: all_unseen } = &self.drift;
        let deviation = |it: &Deviation| {
            json!({
                "id": it.id, "type": it.id.resource_type(), "kind": mark(it.kind).1, "diffs": diffs_json(&it.diffs),
                "by": it.author.as_ref().map(|it| &it.name), "at": it.author.as_ref().map(|it| it.at),
            })
        };
        let unchecked = |(id, why): &(ResourceId, Unseen)| json!({"id": id, "says": unseen(why).0, "answer": unseen(why).1});
        let patch = |it: &Patch| match &it.result {
            Ok(at) => json!({"id": it.id, "path": it.path, "patched": true, "source": at}),
            Err(why) => json!({"id": it.id, "path": it.path, "patched": false, "says": untraced(why)}),
        };
        json!({
            "format": FORMAT, "name": self.name, "stack": stack, "checked": checked, "impact": impact_json(impact),
            "drift": Vec::from_iter(deviations.iter().map(deviation)),
            "unchecked": Vec::from_iter(all_unseen.iter().map(unchecked)),
            "patches": Vec::from_iter(self.patches.iter().map(patch)),
        })
    }

    fn sheet(&self, look: &Look) -> Sheet<'_> {
        let Drift { stack, impact, deviations, .. } = &self.drift;
        let place = look.place.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        let patches = self.patches.iter().map(|it| {
            let (sign, word, note) = match &it.result {
                Ok(at) => ('~', "patched", format!("Written to {}.", quoted(at))),
                Err(why) => ('?', "left", untraced(why)),
            };
            let head = format!("{} of {}", quoted(&it.path), placed(&it.id, stack));
            Entry { sign, word, head, notes: vec![note], diffs: &[] }
        });
        Sheet {
            title: format!("Drift of stack {} in {}{place}", stack.name, stack.scope),
            impact,
            sections: vec![
                ("Drift", deviations.iter().map(|it| self.entry(it)).collect()),
                ("Patches", patches.collect()),
                ("Not checked", self.unchecked(look.flags.full)),
            ],
            summary: self.summary(),
        }
    }

    fn entry<'a>(&self, deviation: &'a Deviation) -> Entry<'a> {
        let (sign, word) = mark(deviation.kind);
        let verb = if deviation.kind == DeviationKind::Deleted { "Deleted" } else { "Last written" };
        let by = deviation.author.iter().map(|it| {
            format!("{verb} by {} on {}.", quoted(&it.name), it.at.strftime("%Y-%m-%d at %H:%M UTC"))
        });
        Entry {
            sign,
            word,
            head: placed(&deviation.id, &self.drift.stack),
            notes: by.collect(),
            diffs: &deviation.diffs,
        }
    }

    fn unchecked(&self, full: bool) -> Vec<Entry<'_>> {
        let mut by_reason: IndexMap<&str, (Vec<&ResourceId>, Option<&str>)> = IndexMap::new();
        for (id, why) in &self.drift.unseen {
            let (says, answer) = unseen(why);
            by_reason.entry(says).or_insert((Vec::new(), answer)).0.push(id);
        }
        let entries = by_reason.into_iter().map(|(says, (ids, answer))| {
            let named = if full { ids.len() } else { ids.len().min(MOST_NAMED) };
            let mut head =
                Vec::from_iter(ids[..named].iter().map(|id| placed(id, &self.drift.stack))).join(", ");
            if named < ids.len() {
                head += &format!(" and {} more", ids.len() - named);
            }
            let answer = answer.map(|it| format!("Azure answered: {}", it.replace('`', "'")));
            Entry {
                sign: '?',
                word: "unseen",
                head,
                notes: [says.to_owned()].into_iter().chain(answer).collect(),
                diffs: &[],
            }
        });
        entries.collect()
    }

    fn summary(&self) -> String {
        let counted = [DeviationKind::Changed, DeviationKind::Added, DeviationKind::Deleted]
            .map(|kind| (self.drift.deviations.iter().filter(|it| it.kind == kind).count(), mark(kind).1));
        let parts: Vec<String> =
            counted.iter().filter(|it| it.0 > 0).map(|(n, word)| format!("{n} {word}")).collect();
        let found = if parts.is_empty() { "No drift".to_owned() } else { parts.join(", ") };
        let mut summary = format!("{found}; {} checked.", count(self.drift.checked, "resource"));
        let patched = self.patches.iter().filter(|it| it.result.is_ok()).count();
        if patched > 0 {
            summary += &format!(" Patched {}; the next apply puts that on record.", count(patched, "value"));
        }
        summary
    }
}
