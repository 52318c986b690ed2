//! Wraps each operand in a template's source in a function call, since MiniJinja has no hook for operators.
//!
//! `a ~ b` becomes `Concatenated(a).operand ~ Concatenated(b).operand`, on the same lines.

use minijinja::Error;
use minijinja::machinery::ast::{BinOpKind, Call, CallArg, CompareOpKind, Expr, Macro, Stmt, UnaryOpKind};
use minijinja::machinery::{Span, Token, parse, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::invalid;
use super::meter::check_size;
use super::operands::{CALL_END, RESERVED, Role};

/// MiniJinja parses and compiles operator chains and branches recursively, with no limit of its own.
const MAX_CHAIN: usize = 1000;
const MAX_BRANCHES: usize = 1000;
/// Comparing a name at each use costs no fuel.
const MAX_NAME_LEN: usize = 256;
/// Bytes charged per token on top of its text.
const TOKEN_SIZE: usize = 64;
/// String constants up to this length are not metered.
const SHORT_TEXT: usize = 256;

/// Adds this source's size to `size`, the total of all sources so far.
pub(super) fn rewrite(name: &str, source: &str, syntax: &SyntaxConfig, size: &mut usize) -> Result<String, Error> {
    *size += source.len();
    let mut rewriter = Rewriter { tokens: tokens(source, syntax, size)?, calls: Vec::new() };
    rewriter.statement(&parse(source, name, syntax.clone())?);
    // An inner call is found before the outer one, which must start before it and end after it.
    let starts = rewriter.calls.iter().rev().map(|(start, _, role)| (*start, format!(" {}(", role.function())));
    let ends = rewriter.calls.iter().map(|(_, end, _)| (*end, CALL_END.to_owned()));
    let mut insertions: Vec<(u32, String)> = ends.chain(starts).collect();
    insertions.sort_by_key(|(offset, _)| *offset);
    let (mut out, mut copied) = (String::new(), 0);
    for (offset, text) in insertions {
        out.extend([&source[copied..offset as usize], &text]);
        copied = offset as usize;
    }
    Ok(out + &source[copied..])
}

/// Tokenizes up to the first syntax error, and enforces the limits.
fn tokens<'a>(source: &'a str, syntax: &SyntaxConfig, size: &mut usize) -> Result<Vec<(Token<'a>, Span)>, Error> {
    let (mut tokens, mut branches) = (Vec::new(), 0);
    // For the tag and each open bracket: the length of the current item, and of the longest before it.
    let (mut outer, mut chain, mut longest) = (Vec::new(), 0, 0);
    check_size(*size)?;
    for (token, span) in tokenize(source, false, syntax.clone()).map_while(Result::ok) {
        *size += TOKEN_SIZE;
        check_size(*size)?;
        let refuse = |why: String| Err(invalid(format!("line {} {why}", span.start_line)));
        match token {
            Token::VariableEnd | Token::BlockEnd => (outer, chain, longest) = (Vec::new(), 0, 0),
            Token::Comma => (chain, longest) = (0, longest.max(chain)),
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                outer.push((chain, longest));
                (chain, longest) = (0, 0);
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                let (before, longest_before) = outer.pop().unwrap_or_default();
                (chain, longest) = (before + 1 + longest.max(chain), longest_before);
            }
            Token::Ident(name) if name.starts_with(RESERVED) => {
                return refuse(format!("has a name that starts with {RESERVED}, which is reserved"));
            }
            Token::Ident(name) if name.len() > MAX_NAME_LEN => {
                return refuse(format!("has a name past the limit of {MAX_NAME_LEN} characters"));
            }
            Token::Ident("elif" | "block") if matches!(tokens.last(), Some((Token::BlockStart, _))) => branches += 1,
            _ => chain += 1,
        }
        if chain + outer.len() > MAX_CHAIN {
            return refuse(format!("has an expression past the limit of {MAX_CHAIN} words and operators"));
        } else if branches > MAX_BRANCHES {
            return refuse(format!("goes past the limit of {MAX_BRANCHES} elif and block tags in a file"));
        }
        tokens.push((token, span));
    }
    Ok(tokens)
}

struct Rewriter<'a> {
    tokens: Vec<(Token<'a>, Span)>,
    /// The start and end offsets of each call to insert.
    calls: Vec<(u32, u32, Role)>,
}

impl Rewriter<'_> {
    fn statements(&mut self, statements: &[Stmt<'_>]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt<'_>) {
        match statement {
            Stmt::EmitRaw(_) | Stmt::Continue(_) | Stmt::Break(_) => {}
            Stmt::Template(it) => self.statements(&it.children),
            Stmt::Block(it) => self.statements(&it.body),
            Stmt::EmitExpr(it) => self.expression(&it.expr),
            Stmt::ForLoop(it) => {
                self.operand(&it.iter, Role::Indexed);
                it.filter_expr.iter().for_each(|test| self.operand(test, Role::Passed));
                self.statements(&it.body);
                self.statements(&it.else_body);
            }
            Stmt::IfCond(it) => {
                self.operand(&it.expr, Role::Passed);
                self.statements(&it.true_body);
                self.statements(&it.false_body);
            }
            Stmt::WithBlock(it) => {
                it.assignments.iter().for_each(|(_, value)| self.expression(value));
                self.statements(&it.body);
            }
            Stmt::Set(it) if matches!(it.target, Expr::GetAttr(_)) => self.operand(&it.expr, Role::Stored),
            Stmt::Set(it) => self.expression(&it.expr),
            Stmt::SetBlock(it) => {
                // A set block has no expression to wrap, and its filter may return one of its arguments.
                let mut next = it.filter.as_ref();
                while let Some(Expr::Filter(filter)) = next {
                    self.arguments(&filter.args, Some(Role::Stored));
                    next = filter.expr.as_ref();
                }
                self.statements(&it.body);
            }
            Stmt::AutoEscape(it) => {
                self.operand(&it.enabled, Role::Compared);
                self.statements(&it.body);
            }
            Stmt::FilterBlock(it) => {
                self.expression(&it.filter);
                self.statements(&it.body);
            }
            Stmt::Import(it) => self.operand(&it.expr, Role::Included),
            Stmt::FromImport(it) => self.operand(&it.expr, Role::Included),
            Stmt::Extends(it) => self.operand(&it.name, Role::Included),
            Stmt::Include(it) => self.operand(&it.name, Role::Included),
            Stmt::Macro(it) => self.macro_decl(it),
            Stmt::CallBlock(it) => {
                self.call(&it.call);
                self.macro_decl(&it.macro_decl);
            }
            Stmt::Do(it) => self.call(&it.call),
        }
    }

    fn macro_decl(&mut self, macro_decl: &Macro<'_>) {
        macro_decl.defaults.iter().for_each(|default| self.expression(default));
        self.statements(&macro_decl.body);
    }

    /// Builtins meter their own arguments, but `loop` and `loop.changed` do not.
    fn call(&mut self, call: &Call<'_>) {
        self.expression(&call.expr);
        let stores_arguments = matches!(&call.expr, Expr::GetAttr(method) if method.name == "changed");
        self.arguments(&call.args, Some(if stores_arguments { Role::Item } else { Role::Passed }));
    }

    fn arguments(&mut self, arguments: &[CallArg<'_>], role: Option<Role>) {
        for argument in arguments {
            match (argument, role) {
                (CallArg::PosSplat(value) | CallArg::KwargSplat(value), _) => self.operand(value, Role::Spread),
                (CallArg::Pos(value) | CallArg::Kwarg(_, value), Some(role)) => self.operand(value, role),
                (CallArg::Pos(value) | CallArg::Kwarg(_, value), None) => self.expression(value),
            }
        }
    }

    fn operand(&mut self, operand: &Expr<'_>, role: Role) {
        self.expression(operand);
        if needs_a_call(operand, role) {
            self.wrap(operand, role);
        }
    }

    fn expression(&mut self, expression: &Expr<'_>) {
        self.parts(expression);
        let is_lazy = matches!(expression, Expr::BinOp(it) if matches!(it.op, BinOpKind::Add | BinOpKind::Mul));
        if is_lazy || matches!(expression, Expr::Slice(_)) {
            self.wrap(expression, Role::Lazy);
        }
    }

    fn parts(&mut self, expression: &Expr<'_>) {
        match expression {
            Expr::Var(_) | Expr::Const(_) => {}
            Expr::GetAttr(it) => self.expression(&it.expr),
            Expr::GetItem(it) => {
                match &it.subscript_expr {
                    // Left unwrapped, so that MiniJinja can name it if it is undefined.
                    Expr::Const(key) if key.value.as_usize().is_none_or(|index| index < SHORT_TEXT) => {
                        self.expression(&it.expr);
                    }
                    _ => self.operand(&it.expr, Role::Indexed),
                }
                self.operand(&it.subscript_expr, Role::Compared);
            }
            Expr::Slice(it) => {
                self.operand(&it.expr, Role::Indexed);
                let bounds = [&it.start, &it.stop, &it.step].into_iter().flatten();
                bounds.for_each(|bound| self.operand(bound, Role::Calculated));
            }
            Expr::UnaryOp(it) => self.operand(&it.expr, Role::Calculated),
            Expr::BinOp(it) => {
                let role = match it.op {
                    BinOpKind::ScAnd | BinOpKind::ScOr => Role::Passed,
                    BinOpKind::Concat => Role::Concatenated,
                    BinOpKind::Add | BinOpKind::Sub | BinOpKind::Mul | BinOpKind::Pow => Role::Calculated,
                    BinOpKind::Div | BinOpKind::FloorDiv | BinOpKind::Rem => Role::Calculated,
                    _ => Role::Compared,
                };
                match (it.op, &it.left) {
                    // One call is enough for a whole sum, and MiniJinja limits how deeply calls nest.
                    (BinOpKind::Add, Expr::BinOp(left)) if matches!(left.op, BinOpKind::Add) => self.parts(&it.left),
                    _ => self.operand(&it.left, role),
                }
                self.operand(&it.right, if matches!(it.op, BinOpKind::In) { Role::Searched } else { role });
            }
            Expr::Compare(it) => {
                self.operand(&it.expr, Role::Compared);
                for (index, step) in it.ops.iter().enumerate() {
                    let is_searched = matches!(step.op, CompareOpKind::In | CompareOpKind::NotIn);
                    let is_last = index + 1 == it.ops.len();
                    self.operand(&step.expr, if is_searched && is_last { Role::Searched } else { Role::Compared });
                }
            }
            Expr::IfExpr(it) => {
                let parts = [&it.test_expr, &it.true_expr].into_iter().chain(&it.false_expr);
                parts.for_each(|part| self.operand(part, Role::Passed));
            }
            Expr::Filter(it) => {
                it.expr.iter().for_each(|subject| self.expression(subject));
                self.arguments(&it.args, None);
            }
            Expr::Test(it) => {
                self.expression(&it.expr);
                self.arguments(&it.args, None);
            }
            Expr::Call(it) => self.call(it),
            Expr::List(it) => it.items.iter().for_each(|item| self.operand(item, Role::Item)),
            Expr::Tuple(it) => it.items.iter().for_each(|item| self.operand(item, Role::Item)),
            Expr::Map(it) => {
                for key in &it.keys {
                    self.operand(key, if is_literal(key) { Role::Spread } else { Role::Item });
                }
                it.values.iter().for_each(|value| self.operand(value, Role::Item));
            }
        }
    }

    /// MiniJinja's spans end with the expression, but often start inside it, and never include parentheses.
    fn wrap(&mut self, expression: &Expr<'_>, role: Role) {
        let index_of = |offset: u32| self.tokens.partition_point(|(_, span)| span.start_offset < offset);
        let nesting = |token: &Token<'_>| match token {
            Token::ParenOpen => 1,
            Token::ParenClose => -1,
            _ => 0,
        };
        let end = expression.span().end_offset;
        let mut first = index_of(leftmost(expression).span().start_offset);
        let mut open: i32 = self.tokens[first..index_of(end)].iter().map(|(token, _)| nesting(token)).sum();
        let includes_not = is_a_choice(expression);
        while first > 0 && (open < 0 || includes_not && matches!(self.tokens[first - 1].0, Token::Ident("not"))) {
            first -= 1;
            open += nesting(&self.tokens[first].0);
        }
        self.calls.push((self.tokens[first].1.start_offset, end, role));
    }
}

fn needs_a_call(operand: &Expr<'_>, role: Role) -> bool {
    let is_shallow = matches!(role, Role::Passed | Role::Calculated);
    match operand {
        _ if role == Role::Included => !is_boolean(operand),
        Expr::Const(it) => match it.value.as_str() {
            Some(text) => text.len() > SHORT_TEXT,
            None => role == Role::Concatenated,
        },
        _ if is_boolean(operand) => false,
        _ if is_a_choice(operand) => role != Role::Passed,
        _ if is_literal(operand) => !is_shallow && !matches!(role, Role::Item | Role::Stored),
        Expr::BinOp(it) if matches!(it.op, BinOpKind::Concat) && role == Role::Concatenated => false,
        Expr::BinOp(_) | Expr::UnaryOp(_) => !is_shallow,
        _ => true,
    }
}

fn is_literal(expression: &Expr<'_>) -> bool {
    matches!(expression, Expr::List(_) | Expr::Tuple(_) | Expr::Map(_))
}

/// Whether it evaluates to one of its operands. Only these bind more loosely than `not`.
fn is_a_choice(expression: &Expr<'_>) -> bool {
    matches!(expression, Expr::BinOp(it) if matches!(it.op, BinOpKind::ScAnd | BinOpKind::ScOr))
        || matches!(expression, Expr::IfExpr(_))
}

fn is_boolean(expression: &Expr<'_>) -> bool {
    use BinOpKind::{Eq, Gt, Gte, In, Lt, Lte, Ne};
    match expression {
        Expr::UnaryOp(it) => matches!(it.op, UnaryOpKind::Not),
        Expr::BinOp(it) => matches!(it.op, Eq | Ne | Lt | Lte | Gt | Gte | In),
        other => matches!(other, Expr::Compare(_) | Expr::Test(_)),
    }
}

fn leftmost<'a, 's>(expression: &'a Expr<'s>) -> &'a Expr<'s> {
    leftmost(match expression {
        Expr::Slice(it) => &it.expr,
        Expr::UnaryOp(it) if matches!(it.op, UnaryOpKind::Not) => &it.expr,
        Expr::BinOp(it) => &it.left,
        Expr::Compare(it) => &it.expr,
        Expr::IfExpr(it) => &it.true_expr,
        Expr::Filter(it) if let Some(subject) = &it.expr => subject,
        Expr::Test(it) => &it.expr,
        Expr::GetAttr(it) => &it.expr,
        Expr::GetItem(it) => &it.expr,
        Expr::Call(it) => &it.expr,
        other => return other,
    })
}
