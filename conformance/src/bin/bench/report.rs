//! Figures as plain text, as a Markdown table and as a chart.

use conformance::Language;

use crate::measure::{Comparison, Entry};
use crate::workload::Metric;

fn amount(comparison: &Comparison, figure: f64) -> String {
    let unit = match comparison.workload.metric {
        Metric::Time => "ms",
        Metric::PeakMemory => "MB",
        Metric::Latency => "µs",
    };
    format!("{figure:.0$} {unit}", usize::from(figure < 10.0))
}

/// `~` marks a figure that was scaled up from a smaller size.
fn figure(comparison: &Comparison, entry: &Entry) -> String {
    let mark = if entry.size < comparison.size {
        "~"
    } else {
        ""
    };
    entry.figure.map_or("failed".into(), |figure| {
        format!("{mark}{}", amount(comparison, figure))
    })
}

pub fn plain(comparison: &Comparison, against: Option<&str>) -> String {
    let title = format!("{} (size {})", comparison.workload.name, comparison.size);
    let mut text = format!(
        "{title:<36}{:>10}{:>10}{:>10}{:>12}\n",
        "wall ms", "CPU ms", "peak MB", "figure"
    );
    for entry in &comparison.entries {
        let details = entry
            .failure
            .as_ref()
            .map(|failure| format!("FAILED: {failure}"))
            .unwrap_or_else(|| {
                let speed_up = comparison
                    .speed_up(entry.name, against)
                    .zip(comparison.rival(against));
                format!(
                    "{:>10.1}{:>10.1}{:>10.0}{:>12}{}",
                    entry.median(|sample| sample.wall_ms),
                    entry.median(|sample| sample.cpu_ms),
                    entry.median(|sample| sample.peak_mb),
                    figure(comparison, entry),
                    speed_up
                        .map(|(ratio, (rival, _))| format!("  {ratio:.2}x {rival}"))
                        .unwrap_or_default(),
                )
            });
        text += &format!("  {:<34}{details}\n", entry.name);
    }
    text
}

pub fn markdown(comparisons: &[Comparison], against: Option<&str>) -> String {
    let mut text =
        "| Workload | Zuri | Quoin | Do | Peer |\n| --- | ---: | ---: | ---: | --- |\n".to_owned();
    for comparison in comparisons {
        let cell = |name| {
            let entry = comparison.entries.iter().find(|entry| entry.name == name);
            entry
                .map(|entry| figure(comparison, entry))
                .unwrap_or_default()
        };
        let ours =
            Language::ALL.map(
                |language| match comparison.speed_up(language.binary(), against) {
                    Some(ratio) => format!("{} ({ratio:.2}x)", cell(language.binary())),
                    None => cell(language.binary()),
                },
            );
        let rival = comparison
            .rival(against)
            .map(|(name, _)| format!("{name}, {}", cell(name)));
        text += &format!(
            "| `{}` | {} | {} |\n",
            comparison.workload.name,
            ours.join(" | "),
            rival.unwrap_or_default()
        );
    }
    text
}

/// Bars that grow left or right from parity, on a logarithmic axis from an eighth to eight times.
pub fn chart(comparisons: &[Comparison], against: Option<&str>) -> String {
    const COLOURS: [&str; 3] = ["#0072b2", "#e69f00", "#009e73"];
    const PARITY: f64 = 480.0;
    const DOUBLING: f64 = 75.0;
    const BAR: usize = 11;
    let label = |x: f64, y: usize, anchor: &str, text: &str| {
        format!("<text x='{x:.0}' y='{y}' text-anchor='{anchor}'>{text}</text>\n")
    };

    let (mut bars, mut y) = (String::new(), 52);
    for comparison in comparisons {
        let Some((rival, _)) = comparison.rival(against) else {
            continue;
        };
        bars += &label(
            10.0,
            y + 9,
            "start",
            &format!("{} ({rival})", comparison.workload.name),
        );
        for (language, colour) in Language::ALL.into_iter().zip(COLOURS) {
            let Some(ratio) = comparison.speed_up(language.binary(), against) else {
                continue;
            };
            let end = PARITY + ratio.log2().clamp(-3.0, 3.0) * DOUBLING;
            let (left, width) = (end.min(PARITY), (end - PARITY).abs().max(1.0));
            bars += &format!(
                "<rect x='{left:.0}' y='{y}' width='{width:.0}' height='9' fill='{colour}'/>\n"
            );
            let (x, anchor) = if ratio < 1.0 {
                (end - 4.0, "end")
            } else {
                (end + 4.0, "start")
            };
            bars += &label(x, y + 9, anchor, &format!("{ratio:.2}"));
            y += BAR;
        }
        y += BAR;
    }

    let mut axes = label(10.0, 18, "start", "Speed-up over the peer named");
    for (n, (language, colour)) in Language::ALL.into_iter().zip(COLOURS).enumerate() {
        let x = PARITY + (n as f64 - 1.0) * DOUBLING - 20.0;
        axes += &format!("<rect x='{x}' y='9' width='9' height='9' fill='{colour}'/>\n");
        axes += &label(x + 13.0, 18, "start", &format!("{language:?}"));
    }
    for power in -3..=3 {
        let (x, stroke) = (
            PARITY + f64::from(power) * DOUBLING,
            if power == 0 { "#333" } else { "#ddd" },
        );
        axes += &format!("<path d='M{x} 46V{y}' stroke='{stroke}'/>\n");
        axes += &label(x, 40, "middle", &format!("{}x", 2f64.powi(power)));
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{y}' font-family='sans-serif' font-size='11'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{axes}{bars}</svg>\n"
    )
}
