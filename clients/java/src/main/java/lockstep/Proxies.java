package lockstep;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.framework.ProxyFactory;

/** Makes proxies that are of their target's own class, so that whatever refers to it still does. */
final class Proxies {
  private Proxies() {}

  static Object extend(Object target, MethodInterceptor advice) {
    ProxyFactory proxy = new ProxyFactory(target);
    proxy.setProxyTargetClass(true);
    proxy.addAdvice(advice);
    return proxy.getProxy(target.getClass().getClassLoader());
  }

  /** A final method would run on the proxy, whose fields are empty. */
  static boolean canExtend(Class<?> type) {
    if (Proxy.isProxyClass(type)) {
      return true;
    }
    for (Method method : type.getMethods()) {
      int modifiers = method.getModifiers();
      if (Modifier.isFinal(modifiers)
          && !Modifier.isStatic(modifiers)
          && method.getDeclaringClass() != Object.class) {
        return false;
      }
    }
    return !Modifier.isFinal(type.getModifiers());
  }
}
