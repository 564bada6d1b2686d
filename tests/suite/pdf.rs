//! Builds small PDFs from the content streams of their pages.

/// A page that one image covers.
pub const SCAN: &str = "q 200 0 0 200 0 0 cm BI /W 2 /H 2 /BPC 8 /CS /G /F /AHx ID 80 f0 f0 80> EI Q";

pub fn text(words: &str) -> String {
    format!("BT /F1 12 Tf 20 100 Td ({words}) Tj ET")
}

pub fn with_pages(pages: &[&str]) -> String {
    let kids = Vec::from_iter((0..pages.len()).map(|page| format!("{} 0 R", 4 + 2 * page))).join(" ");
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 200 200] >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
    ];
    for content in pages {
        let stream = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /Resources << /Font << /F1 3 0 R >> >> /Contents {stream} 0 R >>"
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let size = objects.len() + 1;
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len())
}
