// SPDX-License-Identifier: GPL-2.0

//! The table and the plot of achieved against requested sample rate.

use crate::figures::Figures;
use crate::table::{self, cell, judged};

const FREQUENCIES: [u32; 6] = [10, 30, 100, 300, 1000, 4000];
const PATTERNS: [(&str, &str); 4] = [
    ("busy", "busy"),
    ("1/3", "runs 1 ms, sleeps 3 ms"),
    ("0.2/0.8", "runs 0.2 ms, sleeps 0.8 ms"),
    ("2/31", "runs 2 ms, sleeps 31 ms"),
];

pub fn table(figures: &Figures<'_>) {
    let mut cases = Vec::new();
    for hertz in [10, 100, 1000, 4000] {
        // At F = 10 the run has 50 samples, and its edges can add or take one and a half.
        cases.push((
            format!("busy@{hertz}"),
            "busy",
            hertz,
            if hertz == 10 { 3 } else { 2 },
        ));
    }
    cases.push(("short".into(), "busy for 50 ms", 1000, 5));
    for (pattern, title) in &PATTERNS[1..] {
        cases.push((format!("{pattern}@1000"), title, 1000, 5));
    }
    cases.push(("multiplexed".into(), "busy, worst of 12 events", 1000, 5));
    for (name, title, hertz) in [
        ("slow-clock", "busy, 32,768 Hz clock", 4000),
        ("jiffy-clock", "busy, clock in jiffies", 4000),
        ("speed-steps", "busy, speed steps of 4 times", 1000),
    ] {
        cases.push((name.into(), title, hertz, 5));
    }

    let rows = cases.into_iter().map(|(name, title, hertz, percent)| {
        // In thousandths, as printed.
        let close = |ratio: f64| ((ratio - 1.0).abs() * 1e3).round() <= f64::from(percent * 10);
        [
            title.into(),
            hertz.to_string(),
            cell(figures.get("c", &name, 0), 3),
            judged(figures.get("plain", &name, 0), 3, close),
            judged(figures.get("integrated", &name, 0), 3, close),
            format!("within {percent}%"),
        ]
    });
    table::print(["Task", "F", "C", "Module", "Built in", "Target"], rows);
    idle_table(figures);
    short_tasks_table(figures);
}

fn idle_table(figures: &Figures<'_>) {
    let rows = [1000, 4000].map(|hertz| {
        let figure = |contender| figures.get(contender, &format!("idle@{hertz}"), 0);
        let dense = |ratio| (1.0..=2.0).contains(&ratio);
        [
            format!("F = {hertz}"),
            cell(figure("c"), 3),
            judged(figure("plain"), 3, dense),
            judged(figure("integrated"), 3, dense),
            "1 to 2".into(),
        ]
    });
    let heading = "Idle CPU: samples / (F x busy time)";
    table::print([heading, "C", "Module", "Built in", "Target"], rows);
}

fn short_tasks_table(figures: &Figures<'_>) {
    let rows = [0.1, 0.5, 3.0].map(|intervals| {
        let figure = |contender| figures.get(contender, &format!("tasks-{intervals}"), 0);
        let close = |ratio: f64| (ratio - 1.0).abs() <= 0.05;
        [
            format!("each lives {intervals} intervals"),
            cell(figure("c"), 3),
            judged(figure("plain"), 3, close),
            judged(figure("integrated"), 3, close),
            "within 5%".into(),
        ]
    });
    let heading = "Short tasks: periods / count";
    table::print([heading, "C", "Module", "Built in", "Target"], rows);
}

/// The size of a panel with its margins, and of the area within its axes.
const PANEL: (f64, f64) = (400.0, 270.0);
const AREA: (f64, f64) = (320.0, 190.0);
const LEGEND_HEIGHT: f64 = 34.0;
/// A contender, its name in the legend, and the attributes of its line.
const SERIES: [(&str, &str, &str); 2] = [
    (
        "c",
        "C driver",
        r##"stroke="#d55e00" stroke-dasharray="6 3""##,
    ),
    ("plain", "Rust driver", r##"stroke="#0072b2""##),
];

/// Prints an SVG image with one panel for each pattern. Both axes are logarithmic.
pub fn plot(figures: &Figures<'_>) {
    let (width, height) = (2.0 * PANEL.0, 2.0 * PANEL.1 + LEGEND_HEIGHT);
    println!("<!-- SPDX-License-Identifier: GPL-2.0 -->");
    println!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12" text-anchor="middle">"#
    );
    println!(r#"<rect width="{width}" height="{height}" fill="white"/>"#);
    for (x, (_, name, style)) in [PANEL.0 - 130.0, PANEL.0 + 20.0].into_iter().zip(SERIES) {
        println!(r#"<path d="M{x} 18h36" stroke-width="2" {style}/>"#);
        text(x + 76.0, 22.0, "", name);
    }

    let ratio =
        |contender, pattern, hertz| figures.get(contender, &format!("{pattern}@{hertz}"), 0);
    for (index, (pattern, title)) in (0..).zip(PATTERNS) {
        let lines = SERIES.map(|(contender, ..)| {
            let point = |hertz| Some((f64::from(hertz), ratio(contender, pattern, hertz)?));
            FREQUENCIES.into_iter().filter_map(point).collect()
        });
        let left = f64::from(index % 2) * PANEL.0 + 62.0;
        let top = f64::from(index / 2) * PANEL.1 + LEGEND_HEIGHT + 28.0;
        println!(r#"<g transform="translate({left} {top})">"#);
        panel(title, &lines);
        println!("</g>");
    }
    println!("</svg>");
}

/// Draws `lines` of requested rate and ratio, on a scale that holds them all.
fn panel(title: &str, lines: &[Vec<(f64, f64)>; 2]) {
    const MARKS: [f64; 13] = [
        0.01, 0.1, 0.25, 0.5, 0.8, 0.9, 1.0, 1.1, 1.25, 2.0, 4.0, 10.0, 100.0,
    ];
    let visible = |ratio: f64| ratio.clamp(MARKS[0], MARKS[MARKS.len() - 1]);
    let ratios = || lines.iter().flatten().map(|point| visible(point.1));
    let lowest = ratios().fold(0.9, f64::min) / 1.05;
    let highest = ratios().fold(1.1, f64::max) * 1.05;
    let x = |hertz: f64| (hertz / 8.0).log(5000.0 / 8.0) * AREA.0;
    let y = |ratio: f64| (highest / visible(ratio)).log(highest / lowest) * AREA.1;

    text(AREA.0 / 2.0, -8.0, r#" font-weight="bold""#, title);
    text(
        AREA.0 / 2.0,
        AREA.1 + 34.0,
        "",
        "requested samples a second",
    );
    let upright = r#" transform="rotate(-90)""#;
    text(-AREA.1 / 2.0, -42.0, upright, "achieved / requested");
    for hertz in FREQUENCIES.map(f64::from) {
        println!(
            r##"<path d="M{:.1} 0v{}" stroke="#ddd"/>"##,
            x(hertz),
            AREA.1
        );
        text(x(hertz), AREA.1 + 16.0, "", &hertz.to_string());
    }
    let legible = |mark: &f64| *mark == 1.0 || (y(*mark) - y(1.0)).abs() > 16.0;
    let in_range = |mark: &f64| (lowest..highest).contains(mark);
    for mark in MARKS.into_iter().filter(legible).filter(in_range) {
        let colour = if mark == 1.0 { "#555" } else { "#ddd" };
        println!(
            r#"<path d="M0 {:.1}h{}" stroke="{colour}"/>"#,
            y(mark),
            AREA.0
        );
        text(
            -6.0,
            y(mark) + 4.0,
            r#" text-anchor="end""#,
            &mark.to_string(),
        );
    }
    for (line, (.., style)) in lines.iter().zip(SERIES) {
        let point = |&(hertz, ratio): &(f64, f64)| format!("{:.1},{:.1}", x(hertz), y(ratio));
        let points = line.iter().map(point).collect::<Vec<_>>().join(" ");
        println!(r#"<polyline points="{points}" fill="none" stroke-width="2" {style}/>"#);
    }
}

fn text(x: f64, y: f64, attributes: &str, words: &str) {
    println!(r#"<text x="{x:.1}" y="{y:.1}"{attributes}>{words}</text>"#);
}
