# Records what lm gives for each line of formulas.txt. Run `Rscript record.R` in this folder.
library(splines)
set.seed(1)
n <- 36
table <- data.frame(
  y = round(runif(n, 1, 9), 2), x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2),
  w = sample(-6:12, n, TRUE), k = sample(rep(c(1, 2, 5), n / 3)), b = runif(n) > 0.5,
  g = rep(c("a", "b", "c"), n / 3), h = rep(c("u", "v"), each = n / 2), m = round(runif(n), 2)
)
table$y[4] <- NA
table$m[c(2, 9, 33)] <- NA
table$x[34:35] <- c(0.5, 9.5)
write.csv(table, "table.csv", row.names = FALSE, quote = FALSE)
old <- table[1:32, ]
new <- table[33:36, ]

written <- function(values) paste(signif(values, 10), collapse = " ")
record <- function(formula) {
  fit <- lm(as.formula(formula), old, na.action = na.exclude)
  data.frame(
    formula, rank = fit$rank, coefficients = written(coef(fit)), fitted = written(fitted(fit)),
    predicted = tryCatch(written(predict(fit, new)), error = function(e) "")
  )
}
rows <- suppressWarnings(lapply(readLines("formulas.txt"), record))
write.csv(do.call(rbind, rows), "recorded.csv", row.names = FALSE)
