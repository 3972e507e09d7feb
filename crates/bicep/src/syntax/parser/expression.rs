//! Expressions.

use super::*;

fn precedence(operator: BinaryOp) -> u8 {
    use BinaryOp::*;
    match operator {
        Coalesce => 0,
        Or => 1,
        And => 2,
        Equal | NotEqual | EqualIgnoreCase | NotEqualIgnoreCase => 3,
        Less | LessOrEqual | Greater | GreaterOrEqual => 4,
        Add | Subtract => 5,
        Multiply | Divide | Modulo => 6,
    }
}

impl Parser<'_> {
    fn expr(&mut self, start: Span, kind: ExprKind) -> Expr {
        Expr { id: self.node(), span: self.since(start), kind }
    }

    pub(super) fn missing(&mut self, span: Span) -> Expr {
        Expr { id: self.node(), span, kind: ExprKind::Missing }
    }

    pub(super) fn expr_or_missing(
        &mut self,
        stops: &[Kind],
        rule: impl FnOnce(&mut Self) -> Parsed<Expr>,
    ) -> Expr {
        self.recover(stops, rule).unwrap_or_else(|span| self.missing(span))
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        // Most values are one token, and need not be handed up through every rule.
        if self.is_lone_value() && self.depth < MAX_DEPTH { self.primary() } else { self.ternary() }
    }

    fn is_lone_value(&self) -> bool {
        use Kind::*;
        let [value, next, after, ..] = &self.tokens[self.at..] else { return false };
        matches!(value.kind, Name | String | Integer)
            && match next.kind {
                Comma | RightParen | RightBrace | RightBracket | StringMiddle | StringTail => true,
                NewLine => after.kind != Question,
                _ => false,
            }
    }

    #[inline(never)]
    fn ternary(&mut self) -> Parsed<Expr> {
        let depth = self.depth;
        self.descend()?;
        let mut value = self.binary(0)?;
        if self.eat_across_lines(Kind::Question) {
            self.refuse_line_break("BCP009");
            let then = Box::new(self.expression()?);
            if !self.eat_across_lines(Kind::Colon) {
                return Err(self.expected("BCP018", "`:`"));
            }
            self.refuse_line_break("BCP009");
            let (start, otherwise) = (value.span, Box::new(self.expression()?));
            value = self.expr(start, ExprKind::Ternary { condition: Box::new(value), then, otherwise });
        }
        self.depth = depth;
        Ok(value)
    }

    /// An expression that may start on the next line.
    pub(super) fn continued(&mut self) -> Parsed<Box<Expr>> {
        if !self.declaration_follows() {
            self.eat(Kind::NewLine);
        }
        self.expression().map(Box::new)
    }

    fn binary(&mut self, least: u8) -> Parsed<Expr> {
        let depth = self.depth;
        let mut left = self.unary()?;
        while let Kind::Operator(operator) = self.peek()
            && precedence(operator) >= least
        {
            self.descend()?;
            self.bump();
            let (start, right) = (left.span, self.binary(precedence(operator) + 1)?);
            left = self.expr(start, ExprKind::Binary(operator, Box::new(left), Box::new(right)));
        }
        self.depth = depth;
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let operator = match self.peek() {
            Kind::Bang => UnaryOp::Not,
            Kind::MINUS if self.ahead(1).kind != Kind::Integer => UnaryOp::Minus,
            _ => return self.postfix(),
        };
        self.bump();
        let operand = self.postfix()?;
        Ok(self.expr(start, ExprKind::Unary(operator, Box::new(operand))))
    }

    pub(super) fn postfix(&mut self) -> Parsed<Expr> {
        let depth = self.depth;
        let mut value = self.primary()?;
        while matches!(self.peek(), Kind::Dot | Kind::LeftBracket | Kind::DoubleColon | Kind::Bang) {
            self.descend()?;
            let (start, base) = (value.span, Box::new(value));
            let kind = match self.bump().kind {
                Kind::Dot => self.member(base)?,
                Kind::LeftBracket => self.index(base)?,
                Kind::DoubleColon => {
                    ExprKind::Nested { base, name: self.name_or_empty("the name of a nested resource") }
                }
                _ => ExprKind::NonNull(base),
            };
            value = self.expr(start, kind);
        }
        self.depth = depth;
        Ok(value)
    }

    /// In a half-typed `x.`, the `x` is kept, so that it still has a type and counts as used.
    fn name_or_empty(&mut self, what: &str) -> Ident {
        let start = self.span().start;
        self.ident("BCP020", what)
            .unwrap_or(Ident { text: SmolStr::default(), span: Span { start, end: start } })
    }

    fn member(&mut self, base: Box<Expr>) -> Parsed<ExprKind> {
        let safe = self.eat(Kind::Question);
        let name = self.name_or_empty("the name of a property or function");
        if self.peek() != Kind::LeftParen {
            return Ok(ExprKind::Property { base, name, safe });
        }
        if safe {
            self.error_at(name.span, "BCP322", "`.?` cannot be used to call a function");
        }
        Ok(ExprKind::Call { base: Some(base), name, args: self.call_arguments()? })
    }

    fn index(&mut self, base: Box<Expr>) -> Parsed<ExprKind> {
        let safe = self.eat(Kind::Question);
        let from_end = self.eat(Kind::Caret);
        let index = self.expr_or_missing(&[Kind::RightBracket], |parser| match parser.peek() {
            Kind::RightBracket => Err(parser.expected("BCP117", "an index between the brackets")),
            _ => parser.expression(),
        });
        self.expect(Kind::RightBracket, "]")?;
        Ok(ExprKind::Index { base, index: Box::new(index), safe, from_end })
    }

    fn call_arguments(&mut self) -> Parsed<Vec<Expr>> {
        self.bump();
        let mut args = Vec::new();
        self.arguments(Kind::RightParen, ")", |parser| {
            args.push(parser.expr_or_missing(&[Kind::Comma, Kind::RightParen], Self::expression));
            if parser.ahead(1).kind == Kind::Comma {
                parser.refuse_line_break("BCP237");
            }
        })?;
        Ok(args)
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let kind = match self.peek() {
            Kind::Integer => ExprKind::Int(self.integer(false)?),
            Kind::MINUS if self.ahead(1).kind == Kind::Integer => {
                self.bump();
                ExprKind::Int(self.integer(true)?)
            }
            Kind::String | Kind::StringHead => return self.string(),
            Kind::LeftBrace => return self.object(),
            Kind::LeftBracket if self.at_loop() => self.for_expression()?,
            Kind::LeftBracket => self.array()?,
            Kind::LeftParen => self.parenthesized()?,
            Kind::Name => self.named()?,
            _ => return Err(self.expected("BCP009", "a value")),
        };
        Ok(self.expr(start, kind))
    }

    fn named(&mut self) -> Parsed<ExprKind> {
        let literal = match self.word(0) {
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            "null" => ExprKind::Null,
            _ => {
                let name = self.ident("BCP009", "a value")?;
                return Ok(match self.peek() {
                    Kind::LeftParen => ExprKind::Call { base: None, name, args: self.call_arguments()? },
                    Kind::Arrow => {
                        let params = vec![Local { id: self.node(), name }];
                        self.lambda(params)?
                    }
                    _ => ExprKind::Name(name.text),
                });
            }
        };
        self.bump();
        Ok(literal)
    }

    fn lambda(&mut self, params: Vec<Local>) -> Parsed<ExprKind> {
        self.bump();
        Ok(ExprKind::Lambda { params, body: self.continued()? })
    }

    /// A value in parentheses, or the parameters of a lambda.
    fn parenthesized(&mut self) -> Parsed<ExprKind> {
        let start = self.span();
        self.bump();
        let mut items = Vec::new();
        self.arguments(Kind::RightParen, ")", |parser| {
            items.push(parser.expr_or_missing(&[Kind::Comma, Kind::RightParen], Self::expression));
        })?;
        if self.peek() == Kind::Arrow {
            let params = items.into_iter().map(|item| match item.kind {
                ExprKind::Name(text) => Ok(Local { id: item.id, name: Ident { text, span: item.span } }),
                _ => Err(self.error_at(item.span, "BCP015", "expected the name of a lambda's parameter")),
            });
            let params = params.collect::<Parsed<_>>()?;
            return self.lambda(params);
        }
        match (items.pop(), items.is_empty()) {
            (Some(inner), true) => Ok(ExprKind::Paren(Box::new(inner))),
            _ => {
                self.error_at(self.since(start), "BCP243", "parentheses must hold exactly one value");
                Ok(ExprKind::Missing)
            }
        }
    }

    /// The `(condition)` after `if`.
    pub(super) fn condition(&mut self) -> Parsed<Expr> {
        let start = self.span();
        if self.peek() != Kind::LeftParen {
            return Err(self.expected("BCP018", "`(`"));
        }
        let kind = self.parenthesized()?;
        Ok(self.expr(start, kind))
    }

    pub(super) fn string(&mut self) -> Parsed<Expr> {
        let start = self.span();
        if self.peek() == Kind::String {
            let text = self.string_text();
            return Ok(self.expr(start, ExprKind::String(text)));
        }
        let pieces = [Kind::StringMiddle, Kind::StringTail];
        let (mut texts, mut holes) = (vec![self.string_text()], Vec::new());
        loop {
            holes.push(self.expr_or_missing(&pieces, |parser| parser.continued().map(|hole| *hole)));
            if pieces.contains(&self.ahead(1).kind) {
                self.eat(Kind::NewLine);
            }
            if !pieces.contains(&self.peek()) {
                self.expected("BCP064", "`}` to close `${`");
                self.skip_to(&pieces);
            }
            let piece = self.peek();
            if !pieces.contains(&piece) {
                return Err(Stuck);
            }
            texts.push(self.string_text());
            if piece == Kind::StringTail {
                return Ok(self.expr(start, ExprKind::Interpolated { texts, holes }));
            }
        }
    }

    fn array(&mut self) -> Parsed<ExprKind> {
        self.bump();
        let mut items = Vec::new();
        self.items(Kind::RightBracket, "]", |parser| {
            items.push(parser.expr_or_missing(&[Kind::Comma, Kind::RightBracket], |parser| {
                let start = parser.span();
                if !parser.eat(Kind::Ellipsis) {
                    return parser.expression();
                }
                let spread = ExprKind::Spread(Box::new(parser.expression()?));
                Ok(parser.expr(start, spread))
            }));
            Ok(())
        })?;
        Ok(ExprKind::Array(items))
    }

    pub(super) fn object(&mut self) -> Parsed<Expr> {
        let start = self.span();
        self.expect(Kind::LeftBrace, "{")?;
        // Only the body of a resource itself may declare resources, not the objects inside it.
        let holder = self.enclosing.take();
        let mut members = Vec::new();
        self.items(Kind::RightBrace, "}", |parser| {
            members.push(parser.object_member(holder)?);
            Ok(())
        })?;
        Ok(self.expr(start, ExprKind::Object(members)))
    }

    fn object_member(&mut self, holder: Option<DeclId>) -> Parsed<Member> {
        let start = self.span();
        let key = match self.peek() {
            Kind::Ellipsis => {
                self.bump();
                return self.expression().map(Member::Spread);
            }
            Kind::At if holder.is_some() => return self.nested_resource(holder),
            Kind::Name
                if holder.is_some() && self.word(0) == "resource" && self.ahead(1).kind == Kind::Name =>
            {
                return self.nested_resource(holder);
            }
            Kind::String | Kind::StringHead => self.string()?,
            _ => {
                let name = self.ident("BCP022", "the name of a property")?;
                self.expr(start, ExprKind::String(name.text))
            }
        };
        let value = self.expr_or_missing(&[Kind::Comma, Kind::RightBrace], |parser| {
            parser.expect(Kind::Colon, ":")?;
            parser.expression()
        });
        Ok(Member::Property { key, value })
    }

    /// At `[`: whether `for` follows.
    fn at_loop(&self) -> bool {
        self.word(if self.ahead(1).kind == Kind::NewLine { 2 } else { 1 }) == "for"
    }

    fn for_expression(&mut self) -> Parsed<ExprKind> {
        let header = Box::new(self.loop_header()?);
        let body = self.expr_or_missing(&[Kind::RightBracket], |parser| {
            parser.expect(Kind::Colon, ":")?;
            parser.refuse_line_break("BCP009");
            parser.expression()
        });
        self.close_loop();
        Ok(ExprKind::For { header, body: Box::new(body) })
    }

    pub(super) fn close_loop(&mut self) {
        if !self.eat_across_lines(Kind::RightBracket) {
            self.expected("BCP018", "`]`");
            self.skip_to(&[Kind::RightBracket]);
            self.eat(Kind::RightBracket);
        }
    }

    /// From `[` up to the colon.
    pub(super) fn loop_header(&mut self) -> Parsed<LoopHeader> {
        self.bump();
        if !self.declaration_follows() {
            self.eat(Kind::NewLine);
        }
        let stops = [Kind::Colon, Kind::RightBracket];
        let mut locals = Vec::new();
        let source = self.expr_or_missing(&stops, |parser| {
            parser.expect_word("for")?;
            parser.loop_variables(&mut locals)?;
            parser.expect_word("in")?;
            parser.expression()
        });
        let mut locals = locals.into_iter();
        let unnamed = Local { id: self.node(), name: Ident { text: SmolStr::default(), span: source.span } };
        Ok(LoopHeader { item: locals.next().unwrap_or(unnamed), index: locals.next(), source })
    }

    fn loop_variables(&mut self, locals: &mut Vec<Local>) -> Parsed<()> {
        let (start, first) = (self.span(), self.at);
        if !self.eat(Kind::LeftParen) {
            locals.push(self.local("BCP162", "the name of the loop's item, or `(item, index)`")?);
            return Ok(());
        }
        self.arguments(Kind::RightParen, ")", |parser| {
            let stops = [Kind::Comma, Kind::RightParen];
            locals.extend(
                parser.recover(&stops, |parser| parser.local("BCP136", "the name of a loop variable")),
            );
        })?;
        if self.tokens[first..self.at].iter().any(|token| token.kind == Kind::NewLine) {
            self.error_at(self.since(start), "BCP249", "Bicep takes no line break in `(item, index)`");
        } else if locals.len() != 2 {
            self.error_at(self.since(start), "BCP249", "expected exactly two names: `(item, index)`");
        }
        Ok(())
    }
}
