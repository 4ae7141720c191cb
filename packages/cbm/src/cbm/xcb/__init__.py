"""Cross-modal concept bottlenecks (Alukaev et al., 2023): concepts learnt from reports, without concept labels."""
