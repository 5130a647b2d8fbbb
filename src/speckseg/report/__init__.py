"""report.html: one offline file, for an evaluation, a comparison, a training or a prediction."""
