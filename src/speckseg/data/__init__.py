"""From files to cases: layouts, masks, labels, patients, splits and the audit."""
