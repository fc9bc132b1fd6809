"""SAMURAI's constant-velocity Kalman filter on a box's centre, aspect ratio and height."""

import numpy as np

_MOTION = np.eye(8) + np.eye(8, k=4)


def _measure(box: np.ndarray) -> np.ndarray:
    x0, y0, x1, y1 = box
    height = y1 - y0 or 1
    return np.array([(x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / height, height], float)


def _variances(length: float, ratio: float) -> np.ndarray:
    return np.array([length, length, ratio, length]) ** 2


class BoxFilter:
    """The state is (x, y, width / height, height) and their velocities. Noise grows with the height."""

    def __init__(self, box: np.ndarray) -> None:
        self.mean = np.concatenate([_measure(box), np.zeros(4)])
        height = self.mean[3]
        self.covariance = np.diag(np.concatenate([_variances(height / 10, 0.01), _variances(height / 16, 1e-5)]))

    @property
    def box(self) -> np.ndarray:
        x, y, ratio, height = self.mean[:4]
        return np.array([x - ratio * height / 2, y - height / 2, x + ratio * height / 2, y + height / 2])

    def predict(self) -> None:
        height = self.mean[3]
        noise = np.diag(np.concatenate([_variances(height / 20, 0.01), _variances(height / 160, 1e-5)]))
        self.mean = _MOTION @ self.mean
        self.covariance = _MOTION @ self.covariance @ _MOTION.T + noise

    def update(self, box: np.ndarray) -> None:
        innovation = self.covariance[:4, :4] + np.diag(_variances(self.mean[3] / 20, 0.1))
        gain = np.linalg.solve(innovation, self.covariance[:4]).T
        self.mean = self.mean + gain @ (_measure(box) - self.mean[:4])
        self.covariance = self.covariance - gain @ innovation @ gain.T
