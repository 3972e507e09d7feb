//! Type expressions.

use super::*;

impl Parser<'_> {
    fn ty(&mut self, start: Span, kind: TypeKind) -> TypeExpr {
        TypeExpr { id: self.node(), span: self.since(start), kind }
    }

    pub(super) fn type_or_missing(&mut self, stops: &[Kind]) -> TypeExpr {
        self.recover(stops, Self::type_expression).unwrap_or_else(|span| TypeExpr {
            id: self.node(),
            span,
            kind: TypeKind::Missing,
        })
    }

    fn type_expression(&mut self) -> Parsed<TypeExpr> {
        let depth = self.depth;
        self.descend()?;
        self.eat_across_lines(Kind::Pipe);
        let mut ty = self.postfix_type()?;
        if self.eat_across_lines(Kind::Pipe) {
            let start = ty.span;
            let mut members = vec![ty, self.postfix_type()?];
            while self.eat_across_lines(Kind::Pipe) {
                members.push(self.postfix_type()?);
            }
            ty = self.ty(start, TypeKind::Union(members));
        }
        self.depth = depth;
        Ok(ty)
    }

    fn postfix_type(&mut self) -> Parsed<TypeExpr> {
        let depth = self.depth;
        let mut ty = self.primary_type()?;
        while matches!(self.peek(), Kind::Dot | Kind::LeftBracket | Kind::Question | Kind::Bang) {
            self.descend()?;
            let (start, base) = (ty.span, Box::new(ty));
            let kind = match self.bump().kind {
                Kind::Question => TypeKind::Nullable(base),
                Kind::Bang => TypeKind::NonNull(base),
                Kind::LeftBracket => self.bracketed_type(base)?,
                _ if self.eat(Kind::STAR) => TypeKind::AdditionalProperties(base),
                _ => {
                    let name = self.ident("BCP020", "the name of a property")?;
                    match self.peek() {
                        Kind::LESS => {
                            TypeKind::Generic { base: Some(base), name, args: self.type_arguments()? }
                        }
                        _ => TypeKind::Property { base, name },
                    }
                }
            };
            ty = self.ty(start, kind);
        }
        self.depth = depth;
        Ok(ty)
    }

    fn bracketed_type(&mut self, base: Box<TypeExpr>) -> Parsed<TypeKind> {
        let kind = if self.peek() == Kind::RightBracket {
            TypeKind::Array(base)
        } else if self.eat(Kind::STAR) {
            TypeKind::Items(base)
        } else {
            let TypeExpr { kind, span, .. } = self.primary_type()?;
            match kind {
                TypeKind::Int(index) => TypeKind::Index { base, index },
                TypeKind::String(text) => TypeKind::Property { base, name: Ident { text, span } },
                _ => return Err(self.error_at(span, "BCP032", "expected a literal index or property name")),
            }
        };
        self.expect(Kind::RightBracket, "]")?;
        Ok(kind)
    }

    fn type_arguments(&mut self) -> Parsed<Vec<TypeExpr>> {
        self.bump();
        let mut args = Vec::new();
        self.arguments(Kind::GREATER, ">", |parser| {
            args.push(parser.type_or_missing(&[Kind::Comma, Kind::GREATER]))
        })?;
        Ok(args)
    }

    fn primary_type(&mut self) -> Parsed<TypeExpr> {
        let start = self.span();
        let kind = match self.peek() {
            Kind::Integer => TypeKind::Int(self.integer(false)?),
            Kind::String => TypeKind::String(self.string_text()),
            Kind::StringHead => {
                let span = self.string()?.span;
                return Err(self.error_at(span, "BCP289", "a string used as a type cannot be interpolated"));
            }
            Kind::MINUS | Kind::Bang => self.negated_type()?,
            Kind::LeftBrace => self.object_type()?,
            Kind::LeftBracket => self.tuple_type()?,
            Kind::LeftParen => {
                self.bump();
                if self.ahead(1).kind != Kind::Pipe {
                    self.refuse_line_break("BCP279");
                }
                let inner = self.type_or_missing(&[Kind::RightParen]);
                if self.ahead(1).kind == Kind::RightParen {
                    self.refuse_line_break("BCP018");
                }
                self.expect(Kind::RightParen, ")")?;
                TypeKind::Paren(Box::new(inner))
            }
            _ => self.named_type()?,
        };
        Ok(self.ty(start, kind))
    }

    fn negated_type(&mut self) -> Parsed<TypeKind> {
        let sign = self.bump();
        if sign.kind == Kind::MINUS && self.peek() == Kind::Integer {
            return self.integer(true).map(TypeKind::Int);
        }
        self.descend()?;
        let mut operand = self.primary_type()?.kind;
        while let TypeKind::Paren(inner) = operand {
            operand = inner.kind;
        }
        match (sign.kind, operand) {
            (Kind::Bang, TypeKind::Bool(value)) => Ok(TypeKind::Bool(!value)),
            (Kind::MINUS, TypeKind::Int(value)) => Ok(TypeKind::Int(value.saturating_neg())),
            _ => Err(self.error_at(
                self.since(sign.span),
                "BCP285",
                "in a type, only a literal can be negated",
            )),
        }
    }

    fn named_type(&mut self) -> Parsed<TypeKind> {
        let word = self.word(0);
        let name = self.ident("BCP279", "a type, such as `string`, `int`, `bool`, `array` or `object`")?;
        Ok(match (word, self.peek()) {
            ("true", _) => TypeKind::Bool(true),
            ("false", _) => TypeKind::Bool(false),
            ("null", _) => TypeKind::Null,
            ("resource", Kind::String) => {
                self.experimental(name.span, "resourceTypedParamsAndOutputs");
                self.bump();
                TypeKind::Missing
            }
            (_, Kind::LESS) => TypeKind::Generic { base: None, name, args: self.type_arguments()? },
            _ => TypeKind::Name(name.text),
        })
    }

    fn object_type(&mut self) -> Parsed<TypeKind> {
        self.bump();
        let mut members = Vec::new();
        self.items(Kind::RightBrace, "}", |parser| {
            let decorators = parser.decorators();
            let start = parser.span();
            let key = match parser.peek() {
                Kind::String => Some(Ident { text: parser.string_text(), span: start }),
                _ if parser.eat(Kind::STAR) => None,
                _ => Some(parser.ident("BCP022", "the name of a property")?),
            };
            parser.expect(Kind::Colon, ":")?;
            let ty = parser.type_or_missing(&[Kind::Comma, Kind::RightBrace]);
            members.push(TypeMember { decorators, key, ty, span: parser.since(start) });
            Ok(())
        })?;
        Ok(TypeKind::Object(members))
    }

    fn tuple_type(&mut self) -> Parsed<TypeKind> {
        self.bump();
        let mut items = Vec::new();
        self.items(Kind::RightBracket, "]", |parser| {
            let decorators = parser.decorators();
            items.push(TypeItem {
                decorators,
                ty: parser.type_or_missing(&[Kind::Comma, Kind::RightBracket]),
            });
            Ok(())
        })?;
        Ok(TypeKind::Tuple(items))
    }
}
