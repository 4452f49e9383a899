//! Spells a program in each language, from templates in which `%N` stands for part N.

use super::model::{Form, Node, Operator};
use crate::Language;

pub fn print(node: &Node, language: Language) -> String {
    let parts: Vec<String> = node
        .parts
        .iter()
        .map(|part| print(part, language))
        .collect();
    match &node.form {
        Form::Word(text) if text.starts_with('-') => format!("({text})"),
        Form::Word(text) => text.clone(),
        Form::Block if parts.is_empty() => "nil".into(),
        Form::Block => parts.join(if language == Language::Quoin {
            ";\n"
        } else {
            "\n"
        }),
        Form::Operation(operator) => fill(operation(*operator, language), &parts),
        form => fill(templates(form)[language as usize], &parts),
    }
}

/// A part of several lines keeps the indentation of the line that it starts on.
fn fill(template: &str, parts: &[String]) -> String {
    let fill_line = |line: &str| {
        let line_break = format!("\n{}", &line[..line.len() - line.trim_start().len()]);
        let numbered = parts.iter().enumerate();
        numbered.fold(line.to_owned(), |line, (n, part)| {
            line.replace(&format!("%{n}"), &part.replace('\n', &line_break))
        })
    };
    template
        .lines()
        .map(fill_line)
        .collect::<Vec<_>>()
        .join("\n")
}

fn operation(operator: Operator, language: Language) -> &'static str {
    match (operator, language) {
        // Quoin lacks these, so they stand for other methods of numbers.
        (Operator::FloorDivide, Language::Quoin) => "(%0 / %1).floor",
        (Operator::BitAnd, Language::Quoin) => "(%0.min:%1)",
        (Operator::BitXor, Language::Quoin) => "(%0.max:%1)",
        (Operator::ShiftLeft, Language::Quoin) => "(%0 * (2.pow:%1))",
        (Operator::ShiftRight, Language::Quoin) => "(%0.abs - %1)",
        (Operator::And, Language::Zuri) => "(%0 and %1)",
        (Operator::Or, Language::Zuri) => "(%0 or %1)",
        (Operator::Add, _) => "(%0 + %1)",
        (Operator::Subtract, _) => "(%0 - %1)",
        (Operator::Multiply, _) => "(%0 * %1)",
        (Operator::Divide, _) => "(%0 / %1)",
        (Operator::FloorDivide, _) => "(%0 // %1)",
        (Operator::Remainder, _) => "(%0 % %1)",
        (Operator::BitAnd, _) => "(%0 & %1)",
        (Operator::BitXor, _) => "(%0 ^ %1)",
        (Operator::ShiftLeft, _) => "(%0 << %1)",
        (Operator::ShiftRight, _) => "(%0 >> %1)",
        (Operator::Less, _) => "(%0 < %1)",
        (Operator::AtMost, _) => "(%0 <= %1)",
        (Operator::Greater, _) => "(%0 > %1)",
        (Operator::AtLeast, _) => "(%0 >= %1)",
        (Operator::Equal, _) => "(%0 == %1)",
        (Operator::Unequal, _) => "(%0 != %1)",
        (Operator::And, _) => "(%0 && %1)",
        (Operator::Or, _) => "(%0 || %1)",
    }
}

/// In Zuri, Quoin and Do.
fn templates(form: &Form) -> [&'static str; 3] {
    match form {
        Form::Word(_) | Form::Block | Form::Operation(_) => {
            unreachable!("`print` spells these itself")
        }
        Form::Program => [
            include_str!("frame.zu"),
            include_str!("frame.qn"),
            include_str!("frame.dol"),
        ],
        Form::Function => [
            "def %0(a, b) {\n  var u = 1, v = a, w = b, l = [a, 2, 3], d = {}, o = objects[0], c = hook\n  var q = o, m = l, r = {x: a, y: b}\n  \
             %1\n  return [u, v, w][a % 3]\n}",
            "F.meta <-- { %0:with: -> { |a b|\n  var u = 1; var v = a; var w = b; var l = #( a 2 3 ); \
             var d = #{}; var o = objects.at:0; var c = hook;\n  \
             var q = o; var m = l; var r = #{ 'x': a 'y': b };\n  %1;\n  #( u v w ).at:(a % 3)\n} }",
            "def %0 a b\n  let u = 1\n  let v = a\n  let w = b\n  let l = [a, 2, 3]\n  let d = {}\n  \
             let o = objects[0]\n  let c = hook\n  let q = o\n  let m = l\n  \
             let r = {\"x\": a, \"y\": b}\n  %1\n  ([u, v, w][a % 3])",
        ],

        Form::Assign => ["%0 = %1", "%0 = %1", "%0 = (%1)"],
        Form::SetField => ["o.%0 = %1", "o.%0:%1", "o.%0 = (%1)"],
        Form::SetItem => ["l[%0] = %1", "l.at:%0 put:%1", "l[%0] = (%1)"],
        Form::SetEntry => ["d[%0] = %1", "d.at:%0 put:%1", "d[%0] = (%1)"],
        Form::Append => [
            "if l.length() < 6 { l.append(%0) }",
            "(l.count < 6).if:{ l.add:%0 }",
            "if (l.len < 6)\n  l.push (%0)",
        ],
        Form::ChooseObject => ["o = objects[%0]", "o = objects.at:%0", "o = objects[%0]"],
        Form::NewObject => ["o = %0(%1)", "o = %0.of:%1", "o = (%0(%1))"],
        Form::Alias => ["%0 = %1"; 3],
        Form::Publish => ["objects[%0] = o", "objects.at:%0 put:o", "objects[%0] = o"],
        Form::NewList => ["l = [%0, %1, a]", "l = #( (%0) (%1) a )", "l = [%0, %1, a]"],
        Form::NewRecord => [
            "r = {%0: %1, %2: %3}",
            "r = #{ '%0': (%1) '%2': (%3) }",
            "r = {\"%0\": %1, \"%2\": %3}",
        ],
        Form::SetRecordField => ["%0.%1 = %2", "%0.at:'%1' put:%2", "%0[\"%1\"] = (%2)"],
        Form::SetClosure => [
            "c = @(p) {\n  %0\n  return %1\n}",
            "c = { |p|\n  %0;\n  %1\n}",
            "c = do |p|\n  %0\n  (%1)",
        ],
        Form::SetHook => [
            "hook = @(p) => %0",
            "hook = { |p| %0 }",
            "hook = do |p| (%0)",
        ],
        Form::Redefine => [
            "class Patch > B {\n  static m(it, p) { return p - it.y }\n}",
            "B <-- { m: --> { |p| p - @y } }",
            "objects[1] = (Patch(5))",
        ],
        Form::Note => ["notes.append(%0)", "notes.add:%0", "notes.push (%0)"],
        Form::ShowNotes => ["show_notes()", "F.showNotes", "show_notes()"],
        Form::If => ["if %0 {\n  %1\n}", "%0.if:{\n  %1\n}", "if (%0)\n  %1"],
        Form::IfElse => [
            "if %0 {\n  %1\n} else {\n  %2\n}",
            "%0.if:{\n  %1\n} else:{\n  %2\n}",
            "if (%0)\n  %1\nelse\n  %2",
        ],
        Form::Count => [
            "for %0 in 0..%1 {\n  %2\n}",
            "(0..%1).each:{ |%0|\n  %2\n}",
            "for %0 = Range %1\n  %2",
        ],
        Form::While => [
            "var %0 = 0\nwhile %0 < %1 {\n  %0++\n  %2\n}",
            "var %0 = 0;\n{ %0 < %1 }.whileDo:{\n  %0 = %0 + 1;\n  %2\n}",
            "let %0 = 0\nwhile (%0 < %1)\n  %0 = (%0 + 1)\n  %2",
        ],
        Form::ForItem => [
            "for %0 in l {\n  %1\n}",
            "l.each:{ |%0|\n  %1\n}",
            "for %0 = l\n  %1",
        ],
        Form::Each => [
            "l.each(@(%0) {\n  %1\n})",
            "F.each:l do:{ |%0|\n  %1\n}",
            "each_of $l do |%0|\n  %1",
        ],
        Form::Break => ["break", "^nil", "break"],
        Form::Continue => ["continue", "^nil", "continue"],
        Form::Return => ["return %0", "^^%0", "return (%0)"],
        Form::Throw => [
            "raise Error('at ' + %0)",
            "Error.throw:('at ' + %0)",
            "throw \"at $(%0)\"",
        ],
        Form::Catch => [
            "catch {\n  %1\n} as %0 {\n  report(%0)\n}",
            "{\n  %1\n}.catch:{ |%0| notes.add:%0.s }",
            "try\n  %1\ncatch %0\n  report $%0",
        ],
        Form::Finally => [
            "catch {\n  %0\n}\n%1",
            "{\n  %0\n}.finally:{\n  %1\n}",
            "try\n  %0\nfinally\n  %1",
        ],
        Form::Pause => [
            "g++",
            "Fiber.current.defined?.if:{ Fiber.yield:g }",
            "time.sleep 0",
        ],

        Form::Nil => ["nil"; 3],
        Form::Negate => ["(-%0)"; 3],
        Form::Not => ["(!%0)"; 3],
        Form::Truth => ["%0", "(!(!%0))", "%0"],
        Form::Method => ["(%0).%1()", "%0.%1", "int(%0)"],
        Form::Least => ["(%0).min(%1)", "(%0.min:%1)", "(%0 | %1)"],
        Form::Greatest => ["(%0).max(%1)", "(%0.max:%1)", "(%0 * 1103515245 + %1)"],
        Form::Choose => [
            "(%0 ? %1 : %2)",
            "(%0.if:{ %1 } else:{ %2 })",
            "(%0 && %1 || %2)",
        ],
        Form::Sample => [
            "samples[%0 % 16]",
            "(samples.at:(%0 % 16))",
            "samples[%0 % 16]",
        ],
        Form::Field => ["%0.%1"; 3],
        Form::RecordField => ["r.%0", "(r.at:'%0')", "r[\"%0\"]"],
        Form::SameObject => ["(o == q)"; 3],
        Form::HasKey => ["d.contains(%0)", "(d.containsKey?:%0)", "d.contains(%0)"],
        Form::Pop => [
            "(m.length() > 3 ? m.pop() : 0)",
            "m.last",
            "(m.len > 3 && m.pop())",
        ],
        Form::CharacterIs => [
            "((text + g)[%0] == '%1')",
            "(((text + g).sliceFrom:%0 to:(%0 + 1)) <= '%1')",
            "(\"$text$g\"[%0..(%0 + 1)] <= \"%1\")",
        ],
        Form::CharacterIn => [
            "('%1z+'.contains(text[%0]) and text[%0].ord())",
            "('%1z+'.contains?:(text.sliceFrom:%0 to:(%0 + 1)))",
            "\"%1z+\".contains(text[%0..(%0 + 1)])",
        ],
        Form::SliceLength => [
            "(text[%0, %1] + text).length()",
            "((text.sliceFrom:%0 to:%1) + text).length",
            "text[%0..%1].len",
        ],
        Form::Draw => ["draw(%0)", "(source.resume:%0)", "draw(%0)"],
        Form::Item => ["%0[%1]", "(%0.at:%1)", "%0[%1]"],
        Form::Entry => ["d.get(%0, 7)", "((d.at:%0) || 7)", "d.get(%0, default: 7)"],
        Form::ListLength => ["l.length()", "l.count", "l.len"],
        Form::TextLength => ["('é' + %0).length()", "('é' + %0).length", "str(%0).len"],
        Form::Key => ["('k' + %0)", "('k' + %0)", "str(%0)"],
        Form::Call => ["%0(%1, %2)", "(F.%0:%1 with:%2)", "%0(%1, %2)"],
        Form::CallAside => [
            "%0(%1, %2)",
            "(F.aside:{ F.%0:%1 with:%2 })",
            "aside(%0, %1, %2)",
        ],
        Form::CallClosure => ["c(%0)", "(c.value:%0)", "c(%0)"],
        Form::CallHook => ["hook(%0)", "(hook.value:%0)", "hook(%0)"],
        Form::Send => ["o.m(%0)", "(o.m:%0)", "o.m(%0)"],
        Form::AddToObject => ["(o + %0)"; 3],
        Form::MapAndSum => [
            "l.map(@(%0) => %1).reduce(@(sum, n) => sum + n, 0)",
            "((l.collect:{ |%0| %1 }).reduce:{ |sum n| sum + n } into:0)",
            "l.iter().map(do |%0| %1).fold(0, add)",
        ],
        Form::Relay => ["relay(%0)", "(F.relay:%0)", "relay(%0)"],
    }
}
