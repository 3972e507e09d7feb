//! Declarations.

use super::*;

impl Parser<'_> {
    pub(super) fn file(&mut self) {
        loop {
            self.eat(Kind::NewLine);
            if self.peek() == Kind::End {
                return;
            }
            self.declaration(None);
            if !self.at_line_end() {
                self.expected("BCP019", "a line break after the declaration");
                self.skip_to(&[]);
            }
        }
    }

    pub(super) fn nested_resource(&mut self, holder: Option<DeclId>) -> Parsed<Member> {
        self.descend()?;
        let id = self.declaration(holder);
        self.declarations[id.index()].as_resource().map(|_| Member::Resource(id)).ok_or(Stuck)
    }

    /// Reading goes on after this error: the syntax is sound.
    pub(super) fn experimental(&mut self, span: Span, feature: &str) {
        let message =
            format!("this needs Bicep's experimental feature `{feature}`, which tendon does not support");
        self.errors += 1;
        self.report.error(span, "experimental-feature", message);
    }

    /// `test`, `assert` or `extensionConfig`.
    fn experimental_declaration(&mut self, feature: &str) -> Parsed<DeclKind> {
        let keyword = self.word(0);
        self.experimental(self.span(), feature);
        self.declared("BCP015", "declaration");
        if keyword == "test" {
            self.path("BCP097");
        }
        let value = match keyword {
            "extensionConfig" => self.expect_word("with").and_then(|()| self.object())?,
            _ => self.assigned(),
        };
        self.set_aside.push(value);
        Ok(DeclKind::Missing)
    }

    fn declaration(&mut self, nested_in: Option<DeclId>) -> DeclId {
        let errors = self.errors;
        let decorators = self.decorators();
        let (id, span) = (DeclId(self.declarations.len() as u32), self.span());
        let mut name = Ident { text: SmolStr::default(), span };
        let last_decorator = decorators.last().map(|decorator| decorator.span);
        // The place is taken now, so that nested resources come after their holder.
        let kind = DeclKind::Missing;
        self.declarations.push(Declaration { id, span, name: name.clone(), decorators, kind, broken: false });
        let stops: &[Kind] = if nested_in.is_some() { &[Kind::RightBrace] } else { &[] };
        let kind = self.recover(stops, |parser| match (parser.word(0), last_decorator) {
            ("resource", _) if parser.kind == FileKind::Bicep => parser.resource(id, nested_in, &mut name),
            (word, Some(span)) if word.is_empty() || nested_in.is_some() => {
                Err(parser.error_at(span, "BCP132", "expected a declaration after this decorator"))
            }
            _ => parser.top_level(&mut name),
        });
        let (span, broken) = (self.since(span), self.errors > errors);
        let declaration = &mut self.declarations[id.index()];
        (declaration.span, declaration.name, declaration.broken) = (span, name, broken);
        declaration.kind = kind.unwrap_or(DeclKind::Missing);
        id
    }

    fn top_level(&mut self, name: &mut Ident) -> Parsed<DeclKind> {
        use FileKind::{Bicep, Parameters};
        Ok(match (self.word(0), self.kind) {
            ("targetScope", Bicep) => {
                self.bump();
                DeclKind::TargetScope(self.assigned())
            }
            ("metadata", Bicep) => {
                *name = self.declared("BCP266", "metadata entry");
                DeclKind::Metadata(self.assigned())
            }
            ("param", kind) => {
                *name = self.declared("BCP013", "parameter");
                if kind == Bicep { self.parameter() } else { DeclKind::Assignment(self.assigned()) }
            }
            ("var", _) => {
                *name = self.declared("BCP015", "variable");
                let starts_union = self.ahead(1).kind == Kind::Pipe;
                let typed = self.peek() != Kind::Assign && (starts_union || !self.at_line_end());
                DeclKind::Var {
                    ty: typed.then(|| self.type_or_missing(&[Kind::Assign])),
                    value: self.assigned(),
                }
            }
            ("type", _) => {
                *name = self.declared("BCP325", "type");
                _ = self.expect(Kind::Assign, "=");
                DeclKind::Type(self.type_or_missing(&[]))
            }
            ("output", Bicep) => {
                *name = self.declared("BCP016", "output");
                DeclKind::Output { ty: self.type_or_missing(&[Kind::Assign]), value: self.assigned() }
            }
            ("func", Bicep) => {
                *name = self.declared("BCP015", "function");
                DeclKind::Func(self.function()?)
            }
            ("module", Bicep) => {
                *name = self.declared("BCP096", "module");
                DeclKind::Module(Module { path: self.path("BCP097"), body: self.body(None) })
            }
            ("import", _) => DeclKind::Import(self.import(name)?),
            ("extension", Bicep) => DeclKind::Extension(self.extension(name)?),
            ("using", Parameters) => self.using()?,
            ("extends", Parameters) => {
                self.bump();
                DeclKind::Extends(self.path("BCP405"))
            }
            ("test", Bicep) => self.experimental_declaration("testFramework")?,
            ("assert", Bicep) => self.experimental_declaration("assertions")?,
            ("extensionConfig", Parameters) => self.experimental_declaration("moduleExtensionConfigs")?,
            (_, Bicep) => {
                return Err(
                    self.expected("BCP007", "a declaration, such as `param`, `var`, `resource` or `output`")
                );
            }
            (_, Parameters) => {
                return Err(self.expected("BCP337", "`using`, `extends`, `param`, `var`, `type` or `import`"));
            }
        })
    }

    /// Reads a keyword and the name after it.
    fn declared(&mut self, code: &str, what: &str) -> Ident {
        self.bump();
        let span = self.span();
        self.new_name(code, format_args!("the name of the {what}"))
            .unwrap_or(Ident { text: SmolStr::default(), span })
    }

    fn assigned(&mut self) -> Expr {
        self.expr_or_missing(&[], |parser| {
            parser.expect(Kind::Assign, "=")?;
            parser.expression()
        })
    }

    fn parameter(&mut self) -> DeclKind {
        let ty = self.type_or_missing(&[Kind::Assign]);
        if !self.at_line_end() && self.peek() != Kind::Assign {
            self.expected("BCP008", "`=` or a line break");
        }
        DeclKind::Param { ty, default: (!self.at_line_end()).then(|| self.assigned()) }
    }

    fn function(&mut self) -> Parsed<Func> {
        self.expect(Kind::LeftParen, "(")?;
        let (mut params, stops) = (Vec::new(), [Kind::Comma, Kind::RightParen]);
        self.arguments(Kind::RightParen, ")", |parser| {
            // Unlike a call's arguments, this list may end with a comma.
            if parser.peek() != Kind::RightParen
                && let Ok(local) =
                    parser.recover(&stops, |parser| parser.local("BCP015", "the name of a parameter"))
            {
                params.push((local, parser.type_or_missing(&stops)));
            }
        })?;
        let returns = self.type_or_missing(&[Kind::Arrow]);
        let body = self.expr_or_missing(&[], |parser| {
            parser.expect(Kind::Arrow, "=>")?;
            parser.continued().map(|body| *body)
        });
        Ok(Func { params, returns, body })
    }

    /// A string without holes. `codes` are for a missing string and for one with holes.
    fn literal(&mut self, codes: [&str; 2], what: &str) -> Literal {
        let start = self.span();
        let text = self.recover(&[Kind::Assign], |parser| match parser.peek() {
            Kind::String => Ok(parser.string_text()),
            Kind::StringHead => {
                let span = parser.string()?.span;
                Err(parser.error_at(span, codes[1], format!("{what} cannot be interpolated")))
            }
            _ => Err(parser.expected(codes[0], format_args!("{what} in single quotes"))),
        });
        Literal { text: text.ok().map(String::from), span: self.since(start) }
    }

    fn path(&mut self, code: &str) -> Literal {
        self.literal([code, "BCP092"], "a path")
    }

    fn resource(&mut self, id: DeclId, nested_in: Option<DeclId>, name: &mut Ident) -> Parsed<DeclKind> {
        *name = self.declared("BCP017", "resource");
        let ty = self.literal(["BCP068", "BCP047"], "a resource type");
        let existing = self.eat_word("existing");
        Ok(DeclKind::Resource(Resource { ty, existing, nested_in, body: self.body(Some(id)) }))
    }

    fn body(&mut self, resource: Option<DeclId>) -> Body {
        let (mut header, mut condition, mut start) = (None, None, self.span());
        let object = self.expr_or_missing(&[], |parser| {
            parser.expect(Kind::Assign, "=")?;
            if parser.word(1) == "if" {
                parser.eat(Kind::NewLine);
            }
            start = parser.span();
            if parser.peek() != Kind::LeftBracket {
                return parser.guarded_object(resource, &mut condition, ("BCP118", "`{`, `[` or `if`"));
            }
            header = Some(parser.loop_header()?);
            let object = parser.expr_or_missing(&[Kind::RightBracket], |parser| {
                parser.expect(Kind::Colon, ":")?;
                parser.refuse_line_break("BCP167");
                parser.guarded_object(resource, &mut condition, ("BCP167", "`{` or `if`"))
            });
            parser.close_loop();
            Ok(object)
        });
        Body { header, condition, object, span: self.since(start) }
    }

    fn guarded_object(
        &mut self,
        resource: Option<DeclId>,
        condition: &mut Option<Expr>,
        (code, what): (&str, &str),
    ) -> Parsed<Expr> {
        if self.eat_word("if") {
            *condition = Some(self.expr_or_missing(&[Kind::LeftBrace], Self::condition));
            if self.ahead(1).kind == Kind::LeftBrace {
                self.refuse_line_break("BCP018");
            }
        } else if self.peek() != Kind::LeftBrace {
            return Err(self.expected(code, what));
        }
        self.enclosing = resource.filter(|_| self.peek() == Kind::LeftBrace);
        self.object()
    }

    fn import(&mut self, name: &mut Ident) -> Parsed<Import> {
        self.bump();
        let mut items = Vec::new();
        let wildcard = self.eat(Kind::STAR);
        if wildcard {
            self.expect_word("as")?;
            *name = self.new_name("BCP202", "a name for the imports")?;
        } else if self.eat(Kind::LeftBrace) {
            self.items(Kind::RightBrace, "}", |parser| parser.import_item().map(|item| items.push(item)))?;
        } else {
            return Err(self.expected("BCP356", "`{` or `*`"));
        }
        _ = self.expect_word("from");
        Ok(Import { items, wildcard, path: self.path("BCP358") })
    }

    fn import_item(&mut self) -> Parsed<ImportItem> {
        let span = self.span();
        let quoted = self.peek() == Kind::String;
        let original = match quoted {
            true => Ident { text: self.string_text(), span },
            false => self.ident("BCP355", "the name of something to import")?,
        };
        let name = match (self.eat_word("as"), quoted) {
            (true, _) => self.new_name("BCP202", "a name for the import")?,
            (false, true) => return Err(self.expected("BCP375", "`as` and a name after a quoted import")),
            (false, false) => original.clone(),
        };
        Ok(ImportItem { original, name })
    }

    fn extension(&mut self, name: &mut Ident) -> Parsed<Extension> {
        self.bump();
        let quoted = self.peek() != Kind::Name;
        let spec = if quoted {
            self.literal(["BCP201", "BCP303"], "an extension's reference")
        } else {
            *name = self.ident("BCP201", "the name of an extension")?;
            Literal { text: Some(name.text.to_string()), span: name.span }
        };
        let config = self.eat_word("with").then(|| self.expr_or_missing(&[], Self::object));
        if self.eat_word("as") {
            *name = self.new_name("BCP202", "a name for the extension")?;
        }
        Ok(Extension { spec, quoted, config })
    }

    fn using(&mut self) -> Parsed<DeclKind> {
        self.bump();
        let path = (!self.eat_word("none")).then(|| self.path("BCP097"));
        if self.word(0) == "with" {
            self.experimental(self.span(), "deployCommands");
            self.bump();
            let settings = self.object()?;
            self.set_aside.push(settings);
        }
        Ok(DeclKind::Using(path))
    }
}
