# For a CSV file of points, the best rows by covMcd and then by cov.mve, for each of 11 seeds.
# Given tau too, the objective of rq for the last column on the others.
arguments <- commandArgs(TRUE)
x <- as.matrix(read.csv(arguments[1], header = FALSE))
p <- ncol(x)
if (length(arguments) > 1) {
  tau <- as.numeric(arguments[2])
  cat(format(quantreg::rq(x[, p] ~ x[, -p], tau = tau)$rho, digits = 17), "\n")
} else {
  for (seed in 1:11) {
    set.seed(seed)
    mcd <- tryCatch(suppressWarnings(robustbase::covMcd(x)$best), error = function(e) NULL)
    mve <- tryCatch(MASS::cov.mve(x)$best, error = function(e) NULL)
    cat(mcd, "\n")
    cat(mve, "\n")
  }
}
